-- One row per arm: its scores, with 95% intervals clustered by question.
with intervals as (
    select
        arm,
        any_value([low, high]) filter (where measure = 'correct') as correct_interval,
        any_value([low, high]) filter (where measure = 'kept') as kept_interval,
        any_value([low, high]) filter (where measure = 'wrong') as wrong_interval,
        any_value([low, high]) filter (where measure = 'dropped') as dropped_interval,
        any_value([low, high]) filter (where measure = 'instructions_kept') as instructions_kept_interval
    from arm_rates
    where batch = getvariable('batch')
    group by arm
),

unread as (
    select
        run_id,
        count(*) as summaries
    from compactions
    where outcome = 'unknown'
    group by run_id
),

undecided as (
    select run_id from checks
    where kind = 'summary_fallback' and result = 'unknown'
),

spent as (
    select
        runs.arm,
        if(count(compactions.cost) = count(*), sum(compactions.cost), null) as compaction_cost,
        bool_or(compactions.cost_is_estimate) as compaction_cost_is_estimate
    from compactions
    inner join runs using (run_id)
    where runs.batch = getvariable('batch')
    group by runs.arm
),

of_runs as (
    select
        runs.arm,
        list(distinct runs.model order by runs.model) filter (where runs.model is not null) as models,
        count(undecided.run_id) as runs_fallback_unknown,
        coalesce(sum(unread.summaries), 0)::bigint as summaries_unknown,
        bool_and(runs.source = 'replay') as is_replay
    from runs
    left join unread using (run_id)
    left join undecided using (run_id)
    where runs.batch = getvariable('batch')
    group by runs.arm
)

select
    arm_scores.*,
    intervals.* exclude (arm),
    of_runs.* exclude (arm),
    spent.* exclude (arm)
from arm_scores
left join intervals using (arm)
left join of_runs using (arm)
left join spent using (arm)
where batch = getvariable('batch')
order by arm
