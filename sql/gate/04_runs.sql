-- One row per run. A control that raised what it should has done its job, even if it went on to fail.
create temporary table gate_runs as
with answered as (
    select
        run_id,
        count(*) as answered_calls
    from calls
    where status = 'answered'
    group by run_id
),

controlled as (
    select distinct run_id from gate_findings
    where severity = 'expected'
)

select
    runs.arm,
    runs.run_id,
    runs.status,
    runs.error,
    coalesce(answered.answered_calls, 0) as answered_calls,
    concat_ws('. ', format('{} calls were answered', coalesce(answered.answered_calls, 0)), runs.error) as progress,
    runs.status = 'failed' and controlled.run_id is null as counts_as_failed,
    runs.status = 'unfinished' as is_unfinished,
    avg(counts_as_failed::int) over of_arm as failed_rate,
    avg(is_unfinished::int) over of_arm as unfinished_rate,
    bool_and(counts_as_failed or is_unfinished) over of_arm as none_finished,
    counts_as_failed and (failed_rate > gate_rules.max_failed_rate or none_finished) as too_many_failed,
    is_unfinished and (unfinished_rate > gate_rules.max_unfinished_rate or none_finished) as too_many_unfinished,
    runs.status = 'failed' and not too_many_failed as failure_allowed,
    is_unfinished and not too_many_unfinished as unfinished_allowed,
    if(unfinished_allowed, null, runs.incomplete) as incomplete
from runs
inner join gate_rules on runs.arm = gate_rules.arm
left join answered on runs.run_id = answered.run_id
left join controlled on runs.run_id = controlled.run_id
window of_arm as (partition by runs.arm)
order by runs.arm, runs.started_at, runs.run_id;
