-- One row per needed fact and message that holds it.
select
    run_id,
    fact_id,
    fact_sightings.message,
    trace_facts.value,
    list_prepend(trace_facts.entity, trace_facts.qualifiers) as names
from fact_sightings
inner join trace_facts using (run_id, fact_id)
where list_contains(getvariable('runs'), run_id)
order by run_id, fact_id, fact_sightings.message
