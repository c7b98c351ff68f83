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
    summary,
    cost,
    cost_is_estimate
from compactions
where list_contains(getvariable('runs'), run_id)
order by run_id, compaction
