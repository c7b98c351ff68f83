-- One row per subagent of a run's thread that has a transcript, and so a run, of its own. Nothing but the time links
-- the two, so it is placed at the last call to begin before it.
with delegates as (
    select
        runs.run_id as delegate,
        runs.batch,
        runs.arm,
        min(conversations.thread_id) as thread_id,
        runs.started_at
    from runs
    inner join conversations using (run_id)
    group by all
    having bool_and(conversations.role != 'main') and bool_or(conversations.role = 'subagent')
),

steps as (
    select
        run_id,
        runs.batch,
        runs.arm,
        runs.thread_id,
        runs.ended_at,
        calls.call,
        calls.started_at
    from calls
    inner join runs using (run_id)
    where calls.role = 'main' and list_contains(getvariable('runs'), run_id)
)

select
    steps.run_id,
    max(steps.call) as call,
    delegates.delegate
from delegates
inner join steps using (batch, arm, thread_id)
where delegates.started_at between steps.started_at and steps.ended_at
group by steps.run_id, delegates.delegate, delegates.started_at
order by steps.run_id, delegates.started_at
