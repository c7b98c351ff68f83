-- One row per compaction.
select
    run_id,
    compaction,
    conversation,
    call,
    outcome,
    tokens_before,
    tokens_after,
    messages_replaced,
    message,
    summary
from compactions
where list_contains(getvariable('runs'), run_id)
order by run_id, compaction
