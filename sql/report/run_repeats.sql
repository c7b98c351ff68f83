-- One row per request that a run made again, with the message that answered it the time before.
select
    run_id,
    call,
    arguments,
    lag(message) over (partition by run_id, conversation, name, arguments order by tool_run) as message
from tool_runs
where list_contains(getvariable('runs'), run_id) and arguments is not null
qualify lag(tool_runs.message) over (partition by run_id, conversation, name, arguments order by tool_run) is not null
order by run_id, tool_run
