-- One row per message that left an agent's prompt, or never reached it, at the call that first lacked it.
-- `fate` is `summarised`, `offloaded`, `rewritten`, `cleared` (little or nothing is left of it) or `removed`,
-- or `unknown` where the trace cannot tell a rewrite from a loss.
-- Public.
with belonging as (
    select
        run_id,
        conversation,
        message
    from stg_arrivals
    union
    select
        run_id,
        conversation,
        message
    from stg_compactions
    union
    select
        run_id,
        conversation,
        successor as message
    from stg_absences
)

select
    stg_absences.run_id,
    stg_absences.conversation,
    stg_absences.call,
    stg_absences.message,
    original.role,
    stg_absences.position,
    stg_absences.was_sent,
    stg_absences.successor,
    case
        when stg_absences.successor is null then if(stg_compactions.compaction is null, 'removed', 'summarised')
        when rewritten.offload_path is not null then 'offloaded'
        when original.is_error then 'rewritten'
        else stg_rewrites.verdict
    end as fate,
    if(fate = 'summarised', stg_compactions.compaction, null) as compaction,
    rewritten.offload_path
from stg_absences
inner join stg_messages as original using (run_id, message)
left join stg_compactions using (run_id, conversation, step)
left join stg_rewrites using (run_id, message, successor)
left join belonging
    on stg_absences.run_id = belonging.run_id
        and stg_absences.conversation = belonging.conversation
        and stg_absences.message = belonging.message
left join stg_messages as rewritten
    on stg_absences.run_id = rewritten.run_id and stg_absences.successor = rewritten.message
-- A reminder that middleware adds for one call is not history.
where (belonging.message is not null or original.role in ('assistant', 'tool'))
    -- Nor has a summary left if its text is still sent under a new id.
    and (stg_compactions.compaction is not null or not exists (
        select 1
        from stg_presence
        inner join stg_messages using (run_id, message)
        where stg_presence.run_id = stg_absences.run_id
            and stg_presence.conversation = stg_absences.conversation
            and stg_presence.first_step = stg_absences.step
            and stg_messages.role = original.role
            and stg_messages.role != 'tool'
            and stg_messages.tool_calls is null
            and stg_messages.text = original.text
            and stg_messages.chars is not distinct from original.chars
    ))
