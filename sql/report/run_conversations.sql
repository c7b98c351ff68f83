-- One row per conversation, with the call that started it or that it works for.
select
    run_id,
    conversation,
    role,
    agent,
    parent_call
from conversations
where list_contains(getvariable('runs'), run_id)
order by run_id, conversation
