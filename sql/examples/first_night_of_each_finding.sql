-- In which batch did each arm first raise each kind of finding?
select
    runs.arm,
    findings.kind,
    arg_min(runs.batch, runs.started_at) as first_batch,
    arg_max(runs.batch, runs.started_at) as last_batch,
    count(distinct run_id) as runs_raising
from findings
inner join runs using (run_id)
group by runs.arm, findings.kind
order by min(runs.started_at) desc, runs.arm asc, findings.kind asc
