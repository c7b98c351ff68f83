-- One row per arm: the most tokens that its runs sent in one main call. Where windows differ, the smallest is given.
select
    runs.arm,
    median(run_metrics.peak_context) as median_peak,
    max(run_metrics.peak_context) as highest_peak,
    min(runs.context_window) as context_window,
    round(min(runs.context_window * runs.trigger)) as trigger_tokens,
    count(*) - count(run_metrics.peak_context) as runs_of_unknown_size
from runs
inner join run_metrics using (run_id)
where runs.batch = getvariable('batch')
group by runs.arm
order by runs.arm
