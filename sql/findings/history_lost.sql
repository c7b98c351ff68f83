-- One row per step: did messages leave the prompt, or never reach it, with no summary or file in their place?
-- It is unknown where the trace can't tell a loss from a new conversation, a refused reply, an edited system prompt or
-- a redacted rewrite, and where an older Codex transcript has an output that Codex may have cut.
-- severity: error
-- meaning: Messages are gone, with no summary or file in their place.
-- not applicable: no agent ran
-- remedy summarise_or_offload: Summarise or offload rather than trim or clear, as trim_messages and the Agents SDK's
--     SessionSettings(limit=...) do; if the loss is meant, allow history_lost in the policy.
-- remedy resend_the_system_prompt: Send the whole system prompt with every call. With previous_response_id, OpenAI does
--     not carry instructions over.
-- remedy kept_by_the_agent: The agent cleared or cut something, and its transcript does not say what.
-- remedy name_each_run: Record each conversation as a run of its own, or allow this unknown in the policy.
with gone as (
    select
        departures.*,
        -- A text that may be only a reminder does not stand in for what left.
        departures.fate = 'removed' or coalesce(stg_compactions.may_be_a_reminder, false) as is_removed
    from departures
    left join stg_compactions using (run_id, compaction)
),

undecided as (
    select distinct
        run_id,
        call,
        'The trace cannot tell whether a rewritten message kept its content.' as doubt
    from departures
    where fate = 'unknown'
    union
    select
        run_id,
        stg_steps.call,
        'The trace cannot tell whether this is a new conversation, or an earlier one with its history lost.' as doubt
    from stg_steps
    inner join conversations using (run_id, conversation)
    where conversations.start_in_doubt and stg_steps.step = 1
    union
    select
        run_id,
        call,
        'The last reply is not in the prompt. The trace cannot tell whether it was refused or lost.' as doubt
    from stg_steps
    where may_be_a_retry
),

-- Spans can be made to hold whole prompts, and a transcript can't.
sources as (
    select
        run_id,
        source in ('opentelemetry', 'jaeger', 'langfuse', 'langsmith') as is_of_spans
    from trace_runs
),

cleared_by_provider as (
    select
        run_id,
        call,
        server_cleared - coalesce(lag(server_cleared ignore nulls) over in_conversation, 0) as results
    from stg_calls
    where is_step
    window in_conversation as (partition by run_id, conversation order by call)
    qualify results > 0
),

lost as (
    select
        run_id,
        gone.call,
        count_if(gone.is_removed and gone.was_sent) as removed,
        count_if(gone.is_removed and not gone.was_sent) as never_sent,
        count_if(gone.fate = 'cleared') as cleared,
        bool_and(stg_messages.is_fixed and gone.role = 'system') as is_the_system_prompt,
        arg_min(
            concat(gone.role, ': ', left(coalesce(nullif(stg_messages.text, ''), stg_messages.tool_calls), 80)),
            message
        )
            as oldest
    from gone
    inner join stg_messages using (run_id, message)
    where gone.is_removed or gone.fate = 'cleared'
    group by all
)

select
    run_id,
    call,
    case
        when lost.oldest is not null or cleared_by_provider.results is not null then 'failed'
        when stg_steps.unanswered > 0 then 'failed'
        when stg_steps.is_comparable and undecided.doubt is null then 'passed'
        else 'unknown'
    end as result,
    case
        when lost.oldest is not null
            then concat(
                    'With no summary or file in their place, ',
                    concat_ws(
                        ' and ',
                        nullif(lost.removed, 0) || ' message(s) left the prompt',
                        nullif(lost.never_sent, 0) || ' message(s) never reached the prompt',
                        nullif(lost.cleared, 0) || ' message(s) were cleared or cut'
                    ),
                    '. The oldest is "', lost.oldest, '".'
                )
        when stg_steps.unanswered > 0
            then format('The results of {} tool request(s) never reached the prompt.', stg_steps.unanswered)
        when result = 'failed'
            then format('The provider says that it cleared {} more tool result(s).', cleared_by_provider.results)
        when result = 'unknown' then coalesce(undecided.doubt, 'The trace lacks part of the prompt.')
    end as evidence,
    case
        when lost.is_the_system_prompt then 'resend_the_system_prompt'
        when result = 'failed' then 'summarise_or_offload'
        when undecided.doubt is not null then 'name_each_run'
        when result = 'unknown' and stg_calls.prompt_held = 'unconfirmed' and not is_of_spans then 'kept_by_the_agent'
    end as remedy,
    -- A prompt that is only partly held already stops the gate as an unknown summary_fallback.
    undecided.doubt is not null or stg_calls.prompt_held = 'unconfirmed' as stops_gate,
    if(
        lost.cleared = 0 and not lost.is_the_system_prompt and run_id in (
            select marked.run_id from stg_compactions as marked
            where marked.is_marked
        ),
        'use_one_summarizer',
        null
    ) as fix
from stg_steps
inner join stg_calls using (run_id, call)
inner join sources using (run_id)
left join lost using (run_id, call)
left join undecided using (run_id, call)
left join cleared_by_provider using (run_id, call)
