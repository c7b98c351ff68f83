-- One row per call that the provider cut: the positions in its prompt of the first and last message that were cut.
-- No provider says which they were. As in fact_fates, a message is cut if its middle lies within the missing tokens.
with cut_calls as (
    select
        calls.*,
        regexp_matches(lower(trace_calls.provider), getvariable('cutting_middle')) as cuts_middle,
        if(
            calls.overflow_rule = 'reply_shifted_window',
            coalesce(calls.context_window, calls.reported_tokens + calls.output_tokens) / 2
            - calls.schema_tokens - calls.system_tokens,
            calls.sent_tokens - coalesce(calls.reported_tokens, calls.context_window)
        ) as missing
    from calls
    inner join trace_calls using (run_id, call)
    where calls.overflowed and list_contains(getvariable('runs'), run_id)
),

history as (
    select
        run_id,
        message,
        if(is_summary, 'summary', role) as part,
        16 + coalesce(chars, 0) + coalesce(length(tool_calls), 0) as size
    from trace_messages
    semi join cut_calls using (run_id)
    where part not in ('system', 'tools')
),

-- The tokens of each part of a prompt are shared among its messages by their length.
sized as (
    select
        run_id,
        cut_calls.call,
        cut_calls.cuts_middle,
        cut_calls.missing,
        prompts.position,
        history.size / sum(history.size) over (partition by run_id, cut_calls.call, history.part) * case history.part
            when 'summary' then cut_calls.summary_tokens
            when 'assistant' then cut_calls.reply_tokens
            when 'tool' then cut_calls.result_tokens
            else cut_calls.user_tokens
        end as tokens
    from cut_calls
    inner join prompts using (run_id, conversation)
    inner join history using (run_id, message)
    where cut_calls.call between prompts.first_call and prompts.last_call and cut_calls.missing > 0
),

placed as (
    select
        *,
        sum(tokens) over (partition by run_id, call order by position)
        - if(cuts_middle, (sum(tokens) over (partition by run_id, call) - missing) / 2, 0) as ends_at
    from sized
)

select
    run_id,
    call,
    min(position) as first_position,
    max(position) as last_position
from placed
-- A cut within one long message has no middle in it, and counts for that message.
where (ends_at - tokens / 2 between 0 and missing) or (missing / 2 between ends_at - tokens and ends_at)
group by run_id, call
order by run_id, call
