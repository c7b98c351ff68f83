-- One row per run that no other supersedes. One whose block ended well has still not finished if a request failed.
-- Public.
with main_calls as (
    select
        run_id,
        arg_min(model, call) as model,
        arg_min(context_window, call) as context_window
    from stg_calls
    where role = 'main'
    group by run_id
),

threads as (
    select
        run_id,
        arg_min(thread_id, conversation) as thread_id
    from conversations
    where role = 'main'
    group by run_id
)

select
    run_id,
    trace_runs.batch,
    trace_runs.arm,
    trace_runs.task,
    trace_runs.repeat,
    trace_runs.difficulty,
    coalesce(trace_runs.model, main_calls.model) as model,
    coalesce(trace_runs.context_window, main_calls.context_window) as context_window,
    trace_runs.trigger,
    trace_runs.started_at,
    trace_runs.ended_at,
    epoch(trace_runs.ended_at - trace_runs.started_at) as seconds,
    if(trace_runs.status = 'finished', coalesce(stg_failures.status, 'finished'), trace_runs.status) as status,
    if(trace_runs.status = 'finished', stg_failures.error, trace_runs.error) as error,
    trace_runs.incomplete,
    trace_runs.correct,
    trace_runs.strict_correct,
    trace_runs.answer,
    trace_runs.metadata,
    trace_runs.versions,
    trace_runs.config_hash,
    trace_runs.source,
    trace_runs.external_id,
    trace_runs.supersedes,
    trace_runs.derived_from,
    threads.thread_id
from trace_runs
left join main_calls using (run_id)
left join threads using (run_id)
left join stg_failures using (run_id)
order by trace_runs.started_at
