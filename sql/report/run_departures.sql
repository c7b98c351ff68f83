-- One row per message that left a prompt, or never reached it.
select
    run_id,
    call,
    message,
    fate,
    compaction,
    offload_path
from departures
where list_contains(getvariable('runs'), run_id)
order by run_id, call, position, message
