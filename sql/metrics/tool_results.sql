-- One row per tool run, with its whole result.
-- Computed on each query.
select
    run_id,
    trace_tool_results.conversation,
    trace_tool_results.call,
    trace_tool_results.name,
    trace_tool_results.arguments,
    message,
    trace_messages.text as result,
    trace_tool_results.error,
    epoch(trace_tool_results.ended_at - trace_tool_results.started_at) as seconds
from trace_tool_results
left join trace_messages using (run_id, message)
