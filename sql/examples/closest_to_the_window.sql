-- Which runs fit, but came closest to their window?
select
    runs.arm,
    runs.task,
    run_id,
    run_metrics.peak_context,
    round(run_metrics.peak_context / runs.context_window, 3) as share_of_window
from runs
inner join run_metrics using (run_id)
where not run_metrics.overflowed and runs.context_window is not null
order by share_of_window desc
limit 20
