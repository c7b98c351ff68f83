-- One row per model call: what was sent, what filled it (an estimate), and what the provider says it received.
select
    run_id,
    calls.call,
    calls.conversation,
    calls.role,
    calls.sent_tokens as sent,
    calls.token_source as counted_by,
    calls.reported_tokens as received,
    calls.context_window,
    round(calls.context_window * runs.trigger) as trigger_tokens,
    calls.schema_tokens + calls.system_tokens as fixed,
    calls.summary_tokens as summary,
    calls.user_tokens as user_text,
    calls.reply_tokens as replies,
    calls.result_tokens as results
from calls
inner join runs using (run_id)
where list_contains(getvariable('runs'), run_id)
order by run_id, calls.call
