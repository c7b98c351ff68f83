-- One row per message that left an agent's prompt, or never reached it, at the call that first lacked it.
-- Its content is still there if `fate` is `rewritten`, and is accounted for if that is `summarised`, `offloaded` or
-- `closed`. It is lost if `cleared` (little or nothing is left of it) or `removed`, and may be if `unknown`.
-- Empty without: stg_departures.
-- Public.
select
    run_id,
    conversation,
    stg_departures.call,
    stg_departures.message,
    stg_departures.role,
    stg_departures.position,
    stg_departures.was_sent,
    stg_departures.successor,
    stg_departures.fate,
    if(stg_departures.fate = 'summarised', stg_compactions.compaction, null) as compaction,
    stg_departures.offload_path
from stg_departures
left join stg_compactions using (run_id, conversation, step)
