-- Which checks could not be decided, and what would settle them?
select
    runs.arm,
    checks.kind,
    count(*) as runs_undecided,
    min(checks.reason) as example
from checks
inner join runs using (run_id)
where checks.result = 'unknown'
group by runs.arm, checks.kind
order by runs_undecided desc, runs.arm asc, checks.kind asc
