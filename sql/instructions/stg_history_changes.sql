-- One row per step at which history left the prompt, with the compaction that took it, if one did.
select distinct
    run_id,
    conversation,
    stg_steps.step,
    stg_steps.call,
    stg_compactions.compaction
from stg_steps
left join stg_compactions using (run_id, conversation, step)
where stg_compactions.compaction is not null or (run_id, stg_steps.call) in (
        select (departures.run_id, departures.call) from departures
        where departures.fate in ('summarised', 'removed', 'cleared')
    )
