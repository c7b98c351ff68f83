-- One row per model call: what was sent, what filled it (an estimate), and what the provider says it received.
-- Where the trace lacks part of a prompt, the rest of the sent count is not_in_trace.
with cut_messages as (
    select
        run_id,
        calls.call,
        count(*) as messages_cut
    from calls
    inner join deliveries using (run_id, conversation)
    where list_contains(getvariable('runs'), run_id) and calls.overflowed and deliveries.state in ('cut', 'partly_cut')
        and calls.call between deliveries.first_call and deliveries.last_call
    group by run_id, calls.call
),

parts as (
    select
        run_id,
        calls.* exclude (run_id),
        cut_messages.messages_cut,
        sent_tokens - coalesce(reported_tokens, calls.context_window) as missing,
        if(missing > 0, format('about {:,} tokens', missing), 'a part') as amount,
        round(calls.context_window * runs.trigger) as trigger_tokens,
        list_sum([schema_tokens, system_tokens, summary_tokens, user_tokens, reply_tokens, result_tokens]) as held,
        -- The estimate's rate wavers by a fifth from call to call, while the part that the trace lacks is steady.
        (sent_tokens - median(sent_tokens - held) over nearby) / nullif(held, 0) as steadied,
        least(if(sent_tokens - held > 3, least(1.25, greatest(0.8, steadied)), 1), sent_tokens / nullif(held, 0))
            as share,
        round(sent_tokens - coalesce(held * share, 0))::bigint as rest
    from calls
    inner join runs using (run_id)
    left join cut_messages using (run_id, call)
    where list_contains(getvariable('runs'), run_id)
    window nearby as (partition by run_id, calls.conversation order by call rows between 12 preceding and 12 following)
)

select
    run_id,
    call,
    conversation,
    lag(call) over (partition by run_id, conversation order by call) as previous_call,
    role,
    agent,
    model,
    status,
    error,
    overflowed,
    sent_tokens as sent,
    token_source as counted_by,
    reported_tokens as received,
    context_window,
    trigger_tokens,
    nullif(round((schema_tokens + system_tokens) * share), 0) as fixed,
    round(summary_tokens * share) as summary,
    round(user_tokens * share) as user_text,
    round(reply_tokens * share) as replies,
    round(result_tokens * share) as results,
    -- Rounding the six parts can leave three tokens over.
    if(rest > 3, rest, null) as not_in_trace,
    output_tokens as written,
    if(seconds >= 0, seconds, null) as seconds,
    cost,
    reply,
    case
        when overflowed is not true then null
        when overflow_rule = 'reply_shifted_window'
            then 'The reply filled the window, and the provider discarded the start of the prompt to go on.'
        when messages_cut > 0
            then format('The provider cut {}. It does not say where, so the messages marked are an estimate.', amount)
        else format('The provider cut {}, and the trace does not show from which messages.', amount)
    end as cut
from parts
order by run_id, call
