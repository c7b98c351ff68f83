-- One row per compaction: did the context stay large, do summaries pile up, or is it the third in as many steps?
-- Empty without: stg_compactions.
-- severity: warning
-- meaning: Compaction left the context large, piled up summaries, or ran at every step.
-- not applicable: nothing was compacted
-- remedy fold_summaries: Fold the earlier summary into the next one, and take it out of the prompt.
-- remedy keep_less: Keep fewer messages beside the summary, or offload big results.
with piles as (
    select
        run_id,
        latest.compaction,
        count(*) as summaries
    from stg_compactions as latest
    inner join stg_compactions as earlier using (run_id, conversation)
    inner join stg_presence using (run_id, conversation)
    where stg_presence.message = earlier.message
        and latest.step between stg_presence.first_step and stg_presence.last_step
    group by all
    having count(*) >= 3
),

measured as (
    select
        run_id,
        compactions.call,
        compactions.tokens_before,
        compactions.tokens_after,
        stg_compactions.is_marked,
        piles.summaries,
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
    left join piles using (run_id, compaction)
    inner join trace_runs using (run_id)
    inner join calls on compactions.run_id = calls.run_id and compactions.call = calls.call
)

select
    run_id,
    call,
    case
        when is_third_in_a_row or stayed_large or summaries is not null then 'failed'
        when tokens_before is null or tokens_after is null then 'unknown'
        else 'passed'
    end as result,
    case result
        when 'failed'
            then concat_ws(
                    ' ',
                    if(is_third_in_a_row, 'The history was compacted at three steps in a row.', null),
                    'The prompt holds ' || summaries || ' summaries beside each other.',
                    format('This compaction took the prompt from {:,} tokens to {:,}.', tokens_before, tokens_after)
                )
        when 'unknown' then 'The trace lacks the prompt''s size before or after the compaction.'
    end as evidence,
    case
        when result != 'failed' then null
        when summaries is not null then 'fold_summaries'
        else 'keep_less'
    end as remedy,
    if(result = 'failed' and summaries is null and is_marked, 'keep_less', null) as fix
from measured
