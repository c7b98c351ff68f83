-- One row per run: its settings, its answer and, if that was wrong, why.
select
    run_id,
    runs.batch,
    runs.arm,
    runs.task,
    runs.status,
    runs.correct,
    runs.model,
    if(runs.source = 'replay', runs.derived_from, null) as replay_of,
    runs.context_window,
    strftime(runs.started_at, '%Y-%m-%d %H:%M UTC') as started,
    runs.answer,
    runs.error,
    runs.incomplete,
    blame.cause,
    blame.call,
    blame.evidence as blame
from runs
left join blame using (run_id)
where list_contains(getvariable('runs'), run_id)
