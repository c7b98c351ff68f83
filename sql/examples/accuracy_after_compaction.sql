-- Are runs that were compacted right less often? They are also the longer ones, so this shows a link and not a cause.
select
    runs.arm,
    run_metrics.compactions > 0 as compacted,
    count(*) as scored,
    avg(runs.correct::int) as correct_rate
from runs
inner join run_metrics using (run_id)
where runs.status = 'finished' and runs.correct is not null
group by runs.arm, compacted
order by runs.arm, compacted
