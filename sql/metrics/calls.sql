-- One row per model call. The last six token columns split `sent_tokens` by estimate.
select
    run_id,
    call,
    conversation,
    role,
    agent,
    model,
    status,
    error,
    started_at,
    epoch(ended_at - started_at) as seconds,
    context_window,
    sent_tokens,
    token_source,
    reported as reported_tokens,
    output_tokens,
    finish_reason,
    case delivery when 'cut' then true when 'whole' then false end as overflowed,
    reply,
    round(schema_fine * tokens_per_fine)::bigint as schema_tokens,
    round(system_fine * tokens_per_fine)::bigint as system_tokens,
    round(summary_fine * tokens_per_fine)::bigint as summary_tokens,
    round((fine - schema_fine - system_fine - summary_fine - reply_fine - result_fine) * tokens_per_fine)::bigint
        as user_tokens,
    round(reply_fine * tokens_per_fine)::bigint as reply_tokens,
    round(result_fine * tokens_per_fine)::bigint as result_tokens
from stg_delivery
where status is distinct from 'carried'
order by run_id, call
