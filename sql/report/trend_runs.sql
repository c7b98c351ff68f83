-- One row for each of the 10 runs of a batch and arm that went worst.
select
    runs.batch,
    runs.arm,
    run_id,
    left(runs.task, 120) as task,
    case
        when runs.status != 'finished' then runs.status
        when runs.correct then 'correct'
        when not runs.correct then 'incorrect'
        else 'unscored'
    end as outcome,
    coalesce(raised.errors, []) as errors,
    coalesce(raised.warnings, []) as warnings
from runs
left join raised_kinds as raised using (run_id)
where list_contains(getvariable('batches'), runs.batch)
qualify row_number() over (
        partition by runs.batch, runs.arm
        order by raised.errors is null, outcome in ('correct', 'unscored'), raised.warnings is null, run_id
    ) <= 10
order by runs.batch, runs.arm, raised.errors is null, outcome in ('correct', 'unscored'), run_id
