-- One row per declared fact of a run with an answered main call: where it stood in the last main prompt sent.
-- Public.
with final_calls as (
    select *
    from stg_delivery
    where role = 'main' and status != 'carried'
    qualify row_number() over (partition by run_id order by call desc) = 1
        and bool_or(status = 'answered') over (partition by run_id)
),

final_prompts as (
    select
        prompts.run_id,
        prompts.message,
        coalesce(deliveries.state, 'seen') != 'seen' as is_cut
    from prompts
    inner join final_calls using (run_id, conversation)
    left join deliveries
        on (prompts.run_id, prompts.conversation, prompts.message)
            = (deliveries.run_id, deliveries.conversation, deliveries.message)
            and final_calls.call between deliveries.first_call and deliveries.last_call
    where final_calls.call between prompts.first_call and prompts.last_call
),

verdicts as (
    select
        run_id,
        fact_verdicts.fact_id,
        fact_verdicts.verdict,
        compactions.message
    from fact_verdicts
    inner join compactions using (run_id, compaction)
    semi join final_calls using (run_id, conversation)
),

holders as (
    select
        run_id,
        fact_id,
        message
    from fact_sightings
    union
    select
        run_id,
        fact_id,
        message
    from verdicts
    where verdict = 'kept'
),

in_prompt as (
    select
        run_id,
        holders.fact_id,
        bool_and(final_prompts.is_cut) as is_cut
    from holders
    inner join final_prompts using (run_id, message)
    group by all
),

-- The last time that a message holding the fact left the conversation.
last_exits as (
    select
        run_id,
        holders.fact_id,
        departures.call,
        departures.fate,
        departures.compaction
    from holders
    inner join departures using (run_id, message)
    semi join final_calls using (run_id, conversation)
    qualify row_number() over (
            partition by run_id, holders.fact_id order by departures.call desc, departures.fate desc
        ) = 1
),

final_verdicts as (
    select
        run_id,
        verdicts.fact_id,
        bool_or(verdicts.verdict = 'wrong') as is_misstated,
        bool_or(verdicts.verdict = 'unknown') as is_unknown
    from verdicts
    semi join final_prompts using (run_id, message)
    group by all
),

entries as (
    select
        run_id,
        fact_sightings.fact_id,
        min(stg_presence.first_call) filter (where final_calls.conversation is not null) as entered_call,
        bool_or(final_calls.conversation is null and stg_presence.conversation is not null) as seen_elsewhere
    from fact_sightings
    left join stg_presence using (run_id, message)
    left join final_calls using (run_id, conversation)
    group by all
)

select
    run_id,
    fact_id,
    trace_facts.entity,
    trace_facts.qualifiers,
    trace_facts.value,
    entries.entered_call,
    case
        when not in_prompt.is_cut then 'in_plain_sight'
        when in_prompt.is_cut then if(final_calls.delivery = 'cut', 'cut_by_provider', 'unknown')
        when final_verdicts.is_misstated then 'misstated_by_summary'
        when last_exits.fate = 'offloaded' then 'offloaded_never_read'
        when compactions.outcome in ('fallback', 'unusable') then 'lost_to_fallback'
        when compactions.outcome = 'unknown' or final_verdicts.is_unknown then 'unknown'
        when compactions.outcome = 'written' then 'dropped_by_summary'
        when last_exits.fate is not null then 'removed_from_history'
        when entries.seen_elsewhere then 'left_in_subagent'
        when final_calls.prompt_held = 'part' then 'unknown'
        else 'never_looked_up'
    end as fate,
    case
        when fate = 'cut_by_provider' then final_calls.call
        when in_prompt.is_cut is null then last_exits.call
    end as left_call
from trace_facts
inner join final_calls using (run_id)
left join in_prompt using (run_id, fact_id)
left join last_exits using (run_id, fact_id)
left join final_verdicts using (run_id, fact_id)
left join entries using (run_id, fact_id)
left join compactions using (run_id, compaction)
order by run_id, fact_id
