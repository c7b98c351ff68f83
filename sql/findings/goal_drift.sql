-- One row per compaction: did the very next reply ask what to do, or stop with needed lookups undone?
-- severity: warning
-- meaning: Right after a compaction the agent gave up or asked what to do.
-- not applicable: nothing was compacted
-- remedy state_next_steps: Have the summary state the user's intent and the next steps.
with never_seen as (
    select
        run_id,
        count(*) as facts,
        min(trace_facts.entity) as example
    from trace_facts
    anti join fact_sightings using (run_id, fact_id)
    group by run_id
),

redacted as (
    select distinct run_id
    from stg_messages
    where is_blinded
),

next_replies as (
    select
        stg_compactions.run_id,
        stg_steps.call,
        stg_messages.text,
        stg_compactions.is_marked,
        coalesce(stg_next_replies.asks, false) as asks,
        stg_messages.tool_calls is null and (stg_next_replies.may_ask or stg_messages.is_blinded) as is_unclear,
        stg_messages.tool_calls is null and stg_steps.role = 'main'
        and stg_steps.call = max(stg_steps.call) over (partition by stg_steps.run_id) as stops
    from stg_steps
    left join stg_compactions using (run_id, conversation, step)
    inner join stg_messages on stg_steps.run_id = stg_messages.run_id and stg_steps.reply = stg_messages.message
    left join stg_next_replies
        on stg_steps.run_id = stg_next_replies.run_id and stg_steps.reply = stg_next_replies.message
    qualify stg_compactions.compaction is not null
)

select
    run_id,
    next_replies.call,
    case
        when next_replies.asks then 'failed'
        -- Redaction may have hidden the lookup.
        when next_replies.stops and never_seen.facts > 0 then if(redacted.run_id is null, 'failed', 'unknown')
        when next_replies.is_unclear then 'unknown'
        else 'passed'
    end as result,
    case
        when next_replies.asks then 'Right after a compaction the agent said "' || left(next_replies.text, 160) || '".'
        when result = 'failed'
            then format(
                    'Right after a compaction the agent stopped, with {} needed fact(s) never looked up, such as {}.',
                    never_seen.facts, never_seen.example
                )
        when result = 'unknown'
            then 'The reply after a compaction is redacted, or is a question that is not in English.'
    end as evidence,
    if(result = 'failed', 'state_next_steps', null) as remedy,
    if(result = 'failed' and next_replies.is_marked, 'state_next_steps', null) as fix
from next_replies
left join never_seen using (run_id)
left join redacted using (run_id)
