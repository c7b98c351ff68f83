-- One row per batch and arm, oldest batch first. Facts that a fallback lost count as not kept.
with raised as (
    select
        run_id,
        bool_or(severity = 'error') as has_error,
        bool_or(severity = 'warning') as has_warning,
        list(distinct kind) as kinds
    from ruled_findings
    where severity != 'allowed'
    group by run_id
),

undecided as (
    select distinct run_id from checks
    where stops_gate
),

of_runs as (
    select
        runs.batch,
        runs.arm,
        count(*) filter (where raised.has_error or runs.status = 'failed') as runs_with_errors,
        count(*) filter (where raised.has_warning) as runs_with_warnings,
        count(undecided.run_id) as runs_unknown,
        list_sort(list_distinct(flatten(list(coalesce(raised.kinds, []))))) as kinds,
        coalesce(bool_or(runs.model = 'reference'), false) as reference_model
    from runs
    left join raised using (run_id)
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
