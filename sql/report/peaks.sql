-- One row per arm and window: the most tokens that its runs sent in one main call.
select
    runs.arm,
    runs.context_window,
    count(*) as runs,
    median(run_metrics.peak_context) as median_peak,
    max(run_metrics.peak_context) as highest_peak,
    round(min(runs.context_window * runs.trigger)) as trigger_tokens,
    count(*) - count(run_metrics.peak_context) as runs_of_unknown_size
from runs
inner join run_metrics using (run_id)
where runs.batch = getvariable('batch')
group by runs.arm, runs.context_window
order by runs.arm, runs.context_window
