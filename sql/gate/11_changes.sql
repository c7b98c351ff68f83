-- One row per arm and measure of the baseline batch, with the test of whether it got worse.
create temporary table gate_changes as
with changes as (
    select
        unnest(
            from_json(
                getvariable('gate') -> 'changes',
                '[{"arm": "varchar", "measure": "varchar", "questions": "bigint",
                "baseline_rate": "double", "rate": "double", "p_value": "double"}]'
            ),
            recursive := true
        )
)

select
    arm,
    measure as kind,
    questions,
    p_value,
    p_value is not null as tested,
    p_value < (getvariable('gate') ->> 'alpha')::double as worse,
    getvariable('gate') ->> 'baseline' as baseline,
    format('from {:.1f}% to {:.1f}% on {} questions, p = {:.2g}', baseline_rate * 100, rate * 100, questions, p_value)
        as movement
from changes;
