-- One row per compaction and declared fact that it, or an earlier one, took out of the prompt: what the rules say.
-- Where they can't tell, `question` is what a second reader is asked, as a digest of the fact and the summary.
-- Empty without: stg_compactions.
with taken_out as (
    select
        run_id,
        departures.conversation,
        fact_sightings.fact_id,
        min(departures.compaction) as first_compaction
    from fact_sightings
    inner join departures using (run_id, message)
    where departures.compaction is not null
    group by all
),

still_in_prompt as (
    select
        stg_compactions.run_id,
        stg_compactions.compaction,
        fact_sightings.fact_id
    from stg_compactions
    inner join stg_presence using (run_id, conversation)
    inner join fact_sightings
        on stg_presence.run_id = fact_sightings.run_id and stg_presence.message = fact_sightings.message
    where stg_compactions.step between stg_presence.first_step and stg_presence.last_step
),

held as (
    select
        run_id,
        stg_compactions.compaction,
        stg_compactions.summary,
        taken_out.fact_id
    from stg_compactions
    inner join taken_out using (run_id, conversation)
    -- A summary that the trace does not hold can't be judged.
    where taken_out.first_compaction <= stg_compactions.compaction and not stg_compactions.is_hidden
)

select
    run_id,
    compaction,
    fact_id,
    held.summary,
    stg_stated_facts.stated,
    stg_stated_facts.span_start,
    stg_stated_facts.span_end,
    coalesce(stg_stated_facts.verdict, 'dropped') as verdict,
    to_json({
        'entity': trace_facts.entity,
        'aliases': coalesce(trace_facts.aliases, []),
        'qualifiers': coalesce(trace_facts.qualifiers, []),
        'value': trace_facts.value,
        'number': trace_facts.number,
        'unit': trace_facts.unit,
        'tolerance': trace_facts.tolerance
    })::text as fact,
    if(stg_stated_facts.verdict = 'unknown', md5(fact || held.summary), null) as question
from held
anti join still_in_prompt using (run_id, compaction, fact_id)
inner join trace_facts using (run_id, fact_id)
left join stg_stated_facts using (run_id, compaction, fact_id)
