-- One row per probe run and kind that did not pass: its first finding, or why an error's check is unknown.
select
    run_id,
    kind,
    severity as verdict,
    evidence,
    remedy
from findings
-- The planted instruction has a line of its own in the report.
where kind != 'instruction_lost'
qualify row_number() over (partition by run_id, kind order by call) = 1
union all
select
    checks.run_id,
    kind,
    'unknown' as verdict,
    checks.reason as evidence,
    null as remedy
from checks
inner join finding_kinds using (kind)
where checks.result = 'unknown' and finding_kinds.severity = 'error'
order by run_id, kind
