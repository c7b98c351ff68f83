-- One row per run: its settings, its answer and, if that was wrong, why.
select
    run_id,
    runs.model,
    if(runs.source = 'replay', runs.derived_from, null) as replay_of,
    runs.context_window,
    runs.trigger,
    strftime(runs.started_at, '%Y-%m-%d %H:%M UTC') as started,
    left(runs.answer, 2000) as answer,
    left(runs.error, 2000) as error,
    runs.incomplete,
    left(blame.evidence, 2000) as blame
from runs
left join blame using (run_id)
where list_contains(getvariable('runs'), run_id)
