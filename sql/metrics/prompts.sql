-- One row per stretch of a conversation's calls that sent a message at one position.
-- Public.
select
    run_id,
    conversation,
    message,
    position,
    first_call,
    last_call
from stg_stretches
