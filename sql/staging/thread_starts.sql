-- One row per conversation that begins in a named thread. A transcript's user leaves a history only on purpose.
select
    run_id,
    conversations.thread_id,
    conversations.speaker,
    conversations.opens_with_history,
    stg_calls.call,
    stg_calls.root,
    stg_calls.started_at,
    md5(trace_messages.text) as request,
    left(trace_messages.text, 160) as request_opening,
    bool_or(stg_calls.status = 'answered') over (partition by run_id, conversation) as was_answered
from conversations
inner join stg_calls using (run_id, conversation)
left join trace_messages on stg_calls.run_id = trace_messages.run_id and stg_calls.request = trace_messages.message
where conversations.role = 'main' and conversations.thread_id is not null and conversations.scope_kind != 'thread'
qualify stg_calls.turn = 1
