-- One row per result that was moved to a file.
select
    run_id,
    call,
    left(offload_path, 200) as path
from departures
where list_contains(getvariable('runs'), run_id) and fate = 'offloaded'
order by run_id, call, position
