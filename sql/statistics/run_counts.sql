-- One row per run and measure that is known for it: the hits and the total that every rate is made of.
-- A run with no task is a question of its own, which a replay of it shares.
-- Computed on each query.
with scored as (
    select distinct batch from runs
    where correct is not null
),

measured as (
    select
        runs.batch,
        runs.arm,
        runs.run_id,
        runs.repeat,
        runs.started_at,
        runs.difficulty,
        coalesce(runs.task, runs.derived_from, runs.run_id) as question,
        run_metrics.compactions > 0 as compacted,
        (runs.status = 'finished')::int as finished,
        run_metrics.kept + run_metrics.wrong + run_metrics.dropped + run_metrics.unknown as written_facts,
        written_facts + run_metrics.lost_to_fallback as all_facts,
        unnest([  -- noqa: AL03
            { 'measure': 'correct', 'hits': runs.correct::int, 'total': finished },
            {
                'measure': 'solved',
                'hits': if(finished = 1, runs.correct::int, if(scored.batch is null, null, 0)),
                'total': 1
            },
            { 'measure': 'strict_correct', 'hits': runs.strict_correct::int, 'total': finished },
            { 'measure': 'not_finished', 'hits': 1 - finished, 'total': 1 },
            { 'measure': 'overflowed', 'hits': run_metrics.overflowed::int, 'total': 1 },
            { 'measure': 'silent_fallbacks', 'hits': run_metrics.silent_fallbacks, 'total': run_metrics.compactions },
            { 'measure': 'kept', 'hits': run_metrics.kept, 'total': written_facts },
            { 'measure': 'wrong', 'hits': run_metrics.wrong, 'total': written_facts },
            { 'measure': 'dropped', 'hits': run_metrics.dropped, 'total': written_facts },
            { 'measure': 'kept_with_fallbacks', 'hits': run_metrics.kept, 'total': all_facts },
            { 'measure': 'instructions_kept', 'hits': told.instructions_kept, 'total': told.instructions },
            { 'measure': 'instructions_lost', 'hits': told.instructions_lost, 'total': told.instructions },
            { 'measure': 'instructions_unknown', 'hits': told.instructions_unknown, 'total': told.instructions }
        ], recursive := true)
    from runs
    inner join run_metrics on runs.run_id = run_metrics.run_id
    left join scored on runs.batch = scored.batch and runs.source is distinct from 'replay'
    left join instruction_counts as told on runs.run_id = told.run_id
)

select
    batch,
    arm,
    run_id,
    question,
    difficulty,
    measure,
    hits::bigint as hits,
    total::bigint as total,
    compacted,
    dense_rank() over (partition by batch, arm, question order by repeat, started_at, run_id) as attempt
from measured
qualify hits is not null and total > 0
