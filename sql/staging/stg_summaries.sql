-- One row per summary that took the place of history, with the model call that wrote it, if one did.
with entered as (
    select
        run_id,
        conversation,
        stg_steps.step,
        stg_steps.call as step_call,
        stg_steps.previous_call,
        stg_steps.is_comparable,
        stg_presence.first_call as call,
        stg_presence.first_position,
        stg_messages.* exclude (run_id)
    from stg_presence
    inner join stg_messages using (run_id, message)
    inner join stg_steps using (run_id, conversation)
    -- A summary that the conversation was handed belongs to an earlier recording.
    anti join stg_arrivals using (run_id, conversation, message)
    where stg_steps.step = stg_presence.first_step
        and stg_presence.stay = 1
        and stg_messages.role in ('user', 'system', 'assistant')
        and stg_messages.tool_calls is null
),

-- In a graph or loop of the user's own, nothing but its prompt tells a summariser from an agent.
asked_to_summarise as (
    select distinct
        run_id,
        prompts.conversation
    from prompts
    inner join stg_messages using (run_id, message)
    where stg_messages.role in ('user', 'system')
        and regexp_matches(left(stg_messages.text, 500) || right(stg_messages.text, 500), '(?i)summar|condens|recap')
),

helper_calls as (
    select
        stg_calls.*,
        stg_calls.role in ('summarizer', 'other') as is_aside,
        trim(stg_messages.text) as reply_text
    from stg_calls
    left join asked_to_summarise using (run_id, conversation)
    left join stg_messages on stg_calls.run_id = stg_messages.run_id and stg_calls.reply = stg_messages.message
    where is_aside or (asked_to_summarise.conversation is not null and stg_messages.tool_calls is null)
),

authors as (
    select
        entered.run_id,
        entered.conversation,
        entered.message,
        arg_max(
            struct_pack(
                call := helper_calls.call,
                status := helper_calls.status,
                finish_reason := helper_calls.finish_reason,
                error := helper_calls.error
            ),
            helper_calls.call
        ) as author,
        list(helper_calls.call) filter (where helper_calls.status = 'answered') as summarizer_calls
    from entered
    inner join helper_calls
        on entered.run_id = helper_calls.run_id
            and if(
                helper_calls.is_aside,
                entered.conversation = coalesce(helper_calls.parent, entered.conversation),
                entered.conversation != helper_calls.conversation
            )
            and helper_calls.call between entered.previous_call and entered.call
    where if(
            helper_calls.role = 'summarizer',
            entered.is_summary,
            length(helper_calls.reply_text) >= 20 and contains(entered.text, helper_calls.reply_text)
        )
    group by all
),

losses as (
    select
        run_id,
        stg_absences.conversation,
        stg_absences.step,
        list(stg_messages.text) filter (where stg_messages.role not in ('assistant', 'tool')) as other_texts,
        count_if(stg_messages.role in ('assistant', 'tool') and not stg_messages.is_summary) as replies_and_results,
        count(*) as messages
    from stg_absences
    inner join stg_messages using (run_id, message)
    where stg_absences.successor is null
    group by all
),

newest_results as (
    select
        run_id,
        stg_presence.conversation,
        stg_presence.first_step as step,
        max(stg_presence.first_position) as position
    from stg_presence
    inner join stg_messages using (run_id, message)
    where stg_messages.role = 'tool'
    group by all
)

select
    run_id,
    conversation,
    step,
    entered.step_call,
    entered.previous_call,
    entered.call,
    message,
    entered.is_redacted,
    entered.is_comparable,
    authors.author,
    authors.summarizer_calls,
    losses.replies_and_results,
    regexp_replace(
        if(
            starts_with(entered.text, 'You are in the middle of a conversation')
            and contains(entered.text, '<summary>'),
            regexp_extract(entered.text, '(?s)<summary>(.*)</summary>', 1),
            -- What LangChain, Claude Code and Codex write around a summary would hide an empty or a failed one.
            regexp_replace(
                entered.text,
                '(?i)^(?:here is a |this is a )?summary of [\w ]{0,30}conversation[\w ]{0,20}:'
                || '|^This session is being continued from a previous conversation[^\n:]{0,200}[:\n](?:\s*Summary:)?'
                || '|^Another language model started to solve this problem[^\n]{0,500}?analysis:'
                || '|\n(?:If you need specific details from before compaction'
                || '|(?:Please c|C)ontinue the conversation from where (?:we|it) left)[^\n]*',
                '',
                'g'
            )
        ),
        '^\s+|\s+$',
        '',
        'g'
    ) as summary
from entered
left join authors using (run_id, conversation, message)
left join losses using (run_id, conversation, step)
left join newest_results using (run_id, conversation, step)
where
    -- The same summary under a new id, with nothing else gone and no model asked, is no compaction.
    not coalesce(
        authors.author is null and losses.messages = 1 and list_contains(losses.other_texts, entered.text), false
    )
    and (
        entered.is_summary
        -- Other harnesses leave a summary unmarked, and it is known by arriving as replies and results leave.
        or losses.replies_and_results > 0 and (
            authors.author is not null
            or is_error_text(entered.text)
            or is_placeholder(entered.text)
            or regexp_matches(
                left(entered.text, if(entered.role = 'system', 100, 300)),
                '(?i)summary|summari[sz](?:ed|ation)|recap|session intent|being continued'
            )
            -- After the newest result, such words are those of a reminder.
            or coalesce(entered.first_position < newest_results.position, true) and regexp_matches(
                left(entered.text, if(entered.role = 'system', 100, 300)),
                '(?i)so far\W*[:\n]|(?:conversation|progress|work|happened) so far'
                || '|(?:earlier|previous|prior) (?:conversation|messages|context)'
            )
        )
    )
qualify row_number() over (
        partition by run_id, conversation, step order by entered.is_summary desc, entered.first_position asc
    ) = 1
