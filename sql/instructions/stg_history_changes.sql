-- One row per step at which history or a system message left the prompt, with the compaction that took it, if one did.
select distinct
    run_id,
    conversation,
    stg_steps.step,
    stg_steps.call,
    stg_compactions.compaction
from stg_steps
left join stg_compactions using (run_id, conversation, step)
where stg_compactions.compaction is not null
    -- A system prompt may change by design, but a declared instruction has to outlast that.
    or (run_id, conversation, stg_steps.step) in (
        select (run_id, stg_presence.conversation, stg_presence.last_step + 1) from stg_presence
        inner join stg_messages using (run_id, message)
        semi join trace_instructions using (run_id)
        where stg_messages.is_fixed and stg_messages.role != 'tools'
    )
    or (run_id, stg_steps.call) in (
        select (departures.run_id, departures.call) from departures
        where departures.fate in ('summarised', 'removed', 'cleared')
    )
