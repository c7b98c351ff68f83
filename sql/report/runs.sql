-- One row per run, those that matter most first: each arm's worst run of every sort of trouble, then its next worst.
with raised as (
    select
        run_id,
        list(distinct kind order by kind) filter (where severity = 'error') as errors,
        list(distinct kind order by kind) filter (where severity = 'warning') as warnings
    from findings
    group by run_id
),

undecided as (
    select
        run_id,
        count(*) as unknown_checks
    from checks
    where result = 'unknown'
    group by run_id
),

lost as (
    select
        run_id,
        count(*) as losses
    from losses
    group by run_id
),

listed as (
    select
        run_id,
        runs.arm,
        if(length(runs.task) > 200, left(runs.task, 200) || '…', runs.task) as task,
        runs.repeat,
        runs.thread_id,
        row_number() over (partition by runs.arm, runs.thread_id order by runs.started_at, run_id) as thread_place,
        case
            when runs.status != 'finished' then runs.status
            when runs.correct then 'correct'
            when not runs.correct then 'incorrect'
            else 'unscored'
        end as outcome,
        blame.cause,
        run_metrics.model_calls,
        run_metrics.peak_context,
        run_metrics.compactions,
        run_metrics.kept,
        run_metrics.wrong,
        run_metrics.dropped,
        run_metrics.unknown,
        run_metrics.lost_to_fallback,
        coalesce(instruction_counts.instructions_lost, 0) as instructions_lost,
        coalesce(lost.losses, 0) as losses,
        round(runs.seconds, 2) as seconds,
        coalesce(raised.errors, []) as errors,
        coalesce(raised.warnings, []) as warnings,
        coalesce(undecided.unknown_checks, 0) as unknown_checks
    from runs
    inner join run_metrics using (run_id)
    left join raised using (run_id)
    left join undecided using (run_id)
    left join blame using (run_id)
    left join instruction_counts using (run_id)
    left join lost using (run_id)
    where runs.batch = getvariable('batch')
),

ranked as (
    select
        *,
        row_number() over (
            partition by arm, outcome, cause, errors, warnings, wrong > 0, dropped > 0, losses > 0
            order by losses desc, wrong + dropped desc, peak_context desc, run_id asc
        ) as turn,
        len(errors) + wrong + dropped + losses + instructions_lost > 0
        or outcome not in ('correct', 'unscored') as in_trouble
    from listed
)

select * exclude (turn)
from ranked
order by in_trouble or turn = 1 desc, turn asc, in_trouble desc, len(errors) desc, arm asc, run_id asc
