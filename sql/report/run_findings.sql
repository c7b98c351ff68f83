-- One row per finding, and one per check that could not be decided.
select
    run_id,
    kind,
    severity,
    call,
    evidence,
    remedy,
    null as stops_gate
from ruled_findings
where list_contains(getvariable('runs'), run_id)
union all
select
    run_id,
    kind,
    'unknown' as severity,
    null as call,
    reason as evidence,
    null as remedy,
    stops_gate
from checks
where list_contains(getvariable('runs'), run_id) and result = 'unknown'
order by run_id, severity, call, kind
