-- One row per distinct message of a run.
-- Computed on each query.
-- Public.
select
    run_id,
    message,
    role,
    text,
    reasoning,
    tool_calls,
    tool_call_id
from trace_messages
