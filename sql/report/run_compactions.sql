-- One row per compaction, with the start of its summary.
select
    run_id,
    compaction,
    call,
    outcome,
    tokens_before,
    tokens_after,
    messages_replaced,
    left(summary, 40000) as summary,
    length(summary) as characters
from compactions
where list_contains(getvariable('runs'), run_id)
order by run_id, compaction
