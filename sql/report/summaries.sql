-- One row per arm and outcome of a compaction. An arm that never compacted has one row with no outcome.
select
    runs.arm,
    compactions.outcome,
    count(compactions.compaction) as compactions
from runs
left join compactions using (run_id)
where runs.batch = getvariable('batch')
group by runs.arm, compactions.outcome
qualify compactions.outcome is not null or count(*) over (partition by runs.arm) = 1
order by runs.arm, compactions.outcome
