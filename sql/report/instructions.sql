-- One row per arm and verdict on a standing instruction that left a prompt. Each counts once a run, by its worst.
with counted as (
    select
        arm,
        instructions as judged,
        unnest(['kept', 'lost', 'unknown']) as verdict,
        unnest([instructions_kept, instructions_lost, instructions_unknown]) as counted_as,
        unnest(range(3)) as place
    from arm_scores
    where batch = getvariable('batch')
)

select
    arm,
    verdict,
    counted_as as instructions,
    judged,
    counted_as / judged as rate
from counted
where counted_as > 0
order by arm, place
