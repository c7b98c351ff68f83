-- One row per arm: its scores, with 95% intervals clustered by question.
with intervals as (
    select
        arm,
        any_value([low, high]) filter (where measure = 'correct') as correct_interval,
        any_value([low, high]) filter (where measure = 'kept') as kept_interval,
        any_value([low, high]) filter (where measure = 'wrong') as wrong_interval,
        any_value([low, high]) filter (where measure = 'dropped') as dropped_interval
    from arm_rates
    where batch = getvariable('batch')
    group by arm
),

models as (
    select
        arm,
        list(distinct model order by model) filter (where model is not null) as models
    from runs
    where batch = getvariable('batch')
    group by arm
),

undecided as (
    select
        runs.arm,
        count(*) filter (where checks.result = 'unknown') as runs_fallback_unknown
    from checks
    inner join runs using (run_id)
    where runs.batch = getvariable('batch') and checks.kind = 'summary_fallback'
    group by runs.arm
)

select
    arm_scores.*,
    intervals.* exclude (arm),
    undecided.runs_fallback_unknown,
    models.models
from arm_scores
left join intervals using (arm)
left join models using (arm)
left join undecided using (arm)
where batch = getvariable('batch')
order by arm
