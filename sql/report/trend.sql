-- One row per batch and arm, oldest batch first.
with raised as (
    select
        runs.batch,
        runs.arm,
        min(runs.started_at) as started_at,
        count(distinct run_id) filter (where findings.severity = 'error') as runs_with_errors,
        count(distinct run_id) filter (where findings.severity = 'warning') as runs_with_warnings,
        list(distinct findings.kind order by findings.kind) filter (where findings.kind is not null) as kinds,
        bool_or(runs.model = 'reference') as reference_model
    from runs
    left join findings using (run_id)
    group by runs.batch, runs.arm
)

select
    batch,
    arm,
    arm_scores.runs,
    arm_scores.runs_overflow_unknown,
    arm_scores.kept_rate,
    arm_scores.correct_rate,
    raised.runs_with_errors,
    raised.runs_with_warnings,
    coalesce(raised.kinds, []) as kinds,
    coalesce(raised.reference_model, false) as reference_model
from arm_scores
inner join raised using (batch, arm)
order by min(raised.started_at) over (partition by batch), batch, arm
