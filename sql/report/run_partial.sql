-- One row per call whose prompt the trace does not hold whole.
select
    run_id,
    call,
    prompt_held
from trace_calls
where list_contains(getvariable('runs'), run_id) and prompt_held != 'whole'
order by run_id, call
