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
    runs.incomplete,
    coalesce(answered.answered_calls, 0) as answered_calls,
    runs.status = 'failed' and controlled.run_id is null as counts_as_failed,
    avg(counts_as_failed::int) over (partition by runs.arm) as failed_rate,
    counts_as_failed and (failed_rate > gate_rules.max_failed_rate or failed_rate = 1) as too_many_failed,
    runs.status = 'failed' and not too_many_failed as failure_allowed
from runs
inner join gate_rules on runs.arm = gate_rules.arm
left join answered on runs.run_id = answered.run_id
left join controlled on runs.run_id = controlled.run_id
order by runs.arm, runs.started_at, runs.run_id;
