-- One row per planned run. A run made with other settings than those planned does not stand in for it.
create temporary view gate_plan as
select
    planned_runs.arm,
    planned_runs.task,
    planned_runs.repeat,
    count(runs.run_id) as runs
from planned_runs
left join runs
    on
        planned_runs.arm = runs.arm
        and planned_runs.task = runs.task
        and planned_runs.repeat = runs.repeat
        and planned_runs.config_hash is not distinct from runs.config_hash
group by planned_runs.arm, planned_runs.task, planned_runs.repeat
order by planned_runs.arm, planned_runs.task, planned_runs.repeat;
