-- One row per stretch of a conversation's calls that sent a message at one position.
-- Computed on each query.
select
    run_id,
    conversation,
    message,
    position,
    first_call,
    last_call
from trace_prompts
