-- One row per tool run, with its whole result.
-- Computed on each query.
-- Public.
select
    run_id,
    tool_runs.conversation,
    tool_runs.call,
    tool_runs.name,
    tool_runs.arguments,
    message,
    trace_messages.text as result,
    tool_runs.error,
    epoch(tool_runs.ended_at - tool_runs.started_at) as seconds
from tool_runs
left join trace_messages using (run_id, message)
