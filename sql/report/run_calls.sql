-- One row per model call: what was sent, what filled it (an estimate), and what the provider says it received.
-- Where the trace lacks part of a prompt, the rest of the sent count is not_in_trace.
with parts as (
    select
        run_id,
        calls.* exclude (run_id),
        round(calls.context_window * runs.trigger) as trigger_tokens,
        list_sum([schema_tokens, system_tokens, summary_tokens, user_tokens, reply_tokens, result_tokens]) as held,
        least(1, sent_tokens / nullif(held, 0)) as share
    from calls
    inner join runs using (run_id)
    where list_contains(getvariable('runs'), run_id)
)

select
    run_id,
    call,
    conversation,
    role,
    agent,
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
    if(sent_tokens - coalesce(held, 0) > 3, sent_tokens - coalesce(held, 0), null)::bigint as not_in_trace,
    reply
from parts
order by run_id, call
