-- One row per finding, and one per check that could not be decided.
select
    run_id,
    kind,
    severity,
    call,
    evidence,
    remedy
from findings
where list_contains(getvariable('runs'), run_id)
union all
select
    run_id,
    kind,
    'unknown' as severity,
    null as call,
    reason as evidence,
    null as remedy
from checks
where list_contains(getvariable('runs'), run_id) and result = 'unknown'
order by run_id, severity, call, kind
