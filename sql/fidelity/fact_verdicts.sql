-- One row per compaction and declared fact that it, or an earlier one, took out of the prompt.
select distinct
    run_id,
    stg_compactions.compaction,
    fact_id,
    trace_facts.entity,
    trace_facts.qualifiers,
    trace_facts.value,
    if(contains(stg_compactions.summary, trace_facts.value), 'kept', 'dropped') as verdict,
    null::varchar as stated,
    null::bigint as span_start,
    null::bigint as span_end
from trace_facts
inner join fact_sightings using (run_id, fact_id)
inner join departures using (run_id, message)
inner join stg_compactions using (run_id, conversation)
where departures.compaction <= stg_compactions.compaction
