-- One row per compaction: did the context stay large, or is this the third step in a row with a compaction?
-- severity: warning
-- meaning: Compaction left the context large, or ran at every step.
-- not applicable: nothing was compacted
with measured as (
    select
        run_id,
        compactions.call,
        compactions.tokens_before,
        compactions.tokens_after,
        calls.schema_tokens + calls.system_tokens as fixed_tokens,
        stg_compactions.step - lag(stg_compactions.step, 2)
            over (partition by run_id, compactions.conversation order by compaction)
        = 2 as is_third_in_a_row,
        compactions.tokens_after > coalesce(trace_runs.trigger, 0.95) * calls.context_window
        and compactions.tokens_after > 0.5 * compactions.tokens_before
        or compactions.tokens_after > 0.5 * calls.context_window
        and compactions.tokens_after - fixed_tokens > 0.8 * (compactions.tokens_before - fixed_tokens) as stayed_large
    from compactions
    inner join stg_compactions using (run_id, compaction)
    inner join trace_runs using (run_id)
    inner join calls on compactions.run_id = calls.run_id and compactions.call = calls.call
)

select
    run_id,
    call,
    case
        when is_third_in_a_row or stayed_large then 'failed'
        when tokens_before is null or tokens_after is null then 'unknown'
        else 'passed'
    end as result,
    case result
        when 'failed'
            then concat_ws(
                    ' ',
                    if(is_third_in_a_row, 'The history was compacted at three steps in a row.', null),
                    format('This compaction took the prompt from {:,} tokens to {:,}.', tokens_before, tokens_after)
                )
        when 'unknown' then 'The trace lacks the prompt''s size before or after the compaction.'
    end as evidence,
    if(result = 'failed', 'Lower keep until the kept messages are far below the trigger, or offload big results.', null)
        as remedy
from measured
