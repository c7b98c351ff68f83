-- One row per message that left a prompt, or never reached it.
select
    run_id,
    conversation,
    call,
    message,
    fate,
    compaction,
    offload_path,
    case
        when compaction is not null then 'replaced by compaction ' || compaction
        when offload_path is not null then 'offloaded to ' || offload_path
        when fate = 'unknown' then 'changed or lost'
        else fate
    end as how
from departures
where list_contains(getvariable('runs'), run_id)
order by run_id, call, position, message
