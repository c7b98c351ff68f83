-- One row per batch and arm, oldest batch first. Facts that a fallback lost count as not kept.
with undecided as (
    select distinct run_id from checks
    where stops_gate
),

of_runs as (
    select
        runs.batch,
        runs.arm,
        count(*) filter (where raised.errors is not null or runs.status = 'failed') as runs_with_errors,
        count(raised.warnings) as runs_with_warnings,
        count(undecided.run_id) as runs_unknown,
        list_sort(list_distinct(flatten(list(list_concat(raised.errors, raised.warnings, []))))) as kinds,
        coalesce(bool_or(runs.model = 'reference'), false) as reference_model
    from runs
    left join raised_kinds as raised using (run_id)
    left join undecided using (run_id)
    group by runs.batch, runs.arm
)

select
    batch,
    arm,
    runs,
    runs_not_finished,
    scored,
    -- Where every verdict is unknown, so is the rate.
    kept / (nullif(kept + wrong + dropped + lost_to_fallback, 0) + unknown) as kept_rate,
    if(instructions_unknown < instructions, instructions_kept_rate, null) as instructions_kept_rate,
    correct_rate,
    of_runs.* exclude (batch, arm)
from arm_scores
inner join of_runs using (batch, arm)
where list_contains(getvariable('batches'), batch)
order by list_position(getvariable('batches'), batch), arm
