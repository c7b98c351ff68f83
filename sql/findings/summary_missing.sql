-- One row per step of a run with a trigger: was the history past it, with no effective compaction just before?
-- The system prompt and tool schemas are left out, since a middleware's counter may not see them.
-- The usual causes are a stock Deep Agent on Ollama, whose trigger defaults to 170,000 tokens, and a counter that
-- assumes four characters a token.
-- severity: error
-- meaning: The history passed the trigger and was not summarised.
-- not applicable: no trigger was declared
-- remedy declare_a_window: Declare the window: window= in rotwatch.record, or --window on import.
-- remedy trace_whole_prompts: Trace whole prompts with their summaries and usage, or record with tokenizer=.
-- remedy summarise_more: Have the summary replace tool results too, or ask for fewer of them at once.
-- remedy fix_the_summary: Fix the summary first: see this run's other findings.
-- remedy set_a_summary_trigger: Have the agent summarise at {amount} tokens, counted as the model counts them.
with thresholds as (
    -- A harness counts in its own way, so a history may pass the trigger by this much.
    select 1.1 as trigger_slack
),

measured as (
    select
        stg_delivery.*,
        trace_runs.trigger * stg_delivery.context_window as trigger_tokens,
        -- Figures weigh far more by one estimate than by the other, so the count says how to blend the two.
        least(1, greatest(0, coalesce(
            (stg_delivery.sent_tokens - stg_delivery.coarse) / nullif(stg_delivery.fine - stg_delivery.coarse, 0), 1
        ))) as fineness,
        (fineness * stg_delivery.history_fine + (1 - fineness) * stg_delivery.history_coarse)
        / (fineness * stg_delivery.fine + (1 - fineness) * stg_delivery.coarse) as history_share,
        coalesce(stg_delivery.token_source = 'provider', false) as is_exact,
        if(is_exact, stg_delivery.sent_tokens, greatest(stg_delivery.least_sent, stg_delivery.received)) as at_least,
        if(is_exact, stg_delivery.sent_tokens, stg_delivery.most_sent) as at_most,
        -- A lower bound with no anchor already leaves the schemas out.
        if(
            stg_delivery.prompt_held = 'whole',
            history_share * if(stg_delivery.token_source = 'tokenizer', stg_delivery.sent_tokens, at_least),
            least(at_least, stg_delivery.least_held)
        ) as least_history,
        if(stg_delivery.prompt_held = 'whole', history_share, 1) * at_most as most_history,
        stg_compactions.outcome,
        stg_compactions.effective
    from stg_delivery
    inner join trace_runs using (run_id)
    left join stg_compactions using (run_id, conversation, step)
    where trace_runs.trigger is not null and stg_delivery.is_step and stg_delivery.role in ('main', 'subagent')
),

judged as (
    select
        *,
        case
            when effective then 'passed'
            when context_window is null or (outcome is not null and effective is null) then 'unknown'
            when least_history > trigger_slack * trigger_tokens or at_least > context_window then 'failed'
            when delivery = 'cut' and sent_tokens > context_window then 'failed'
            when most_history <= trigger_slack * trigger_tokens then 'passed'
            else 'unknown'
        end as result
    from measured
    cross join thresholds
)

select
    run_id,
    call,
    result,
    case
        when result = 'passed' then null
        when context_window is null then 'A trigger was declared without a window.'
        when result = 'unknown' then 'The trace cannot tell whether the history passed the trigger unsummarised.'
        else concat(
                format(
                    'About {:,} tokens were sent, against a trigger of {:,} and a window of {:,}, ',
                    sent_tokens, trigger_tokens::bigint, context_window
                ),
                case
                    when outcome is null then 'and nothing was summarised.'
                    when outcome = 'written' then 'and the summary replaced no reply or tool result.'
                    else 'and the compaction gave no usable summary.'
                end
            )
    end as evidence,
    case
        when result = 'passed' then null
        when context_window is null then 'declare_a_window'
        when result = 'unknown' then 'trace_whole_prompts'
        when outcome = 'written' then 'summarise_more'
        when outcome is not null then 'fix_the_summary'
        else 'set_a_summary_trigger'
    end as remedy,
    case
        when result = 'failed' and outcome = 'written' then 'summarise_more'
        when result = 'failed' and outcome is null then 'set_a_summary_trigger'
    end as fix,
    trigger_tokens::bigint as amount
from judged
