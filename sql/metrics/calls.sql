-- One row per model call. The six columns from `schema_tokens` on split `sent_tokens` by estimate.
-- Public.
with rated as (
    select
        *,
        -- The fixed part keeps the size that it had in the conversation's first call, when there was little else.
        least(
            first_value(tokens_per_fine) over (partition by run_id, conversation, model order by call),
            sent_tokens / nullif(fine - history_fine / 2, 0)
        ) as fixed_rate,
        if(
            prompt_held = 'whole',
            (sent_tokens - (fine - history_fine) * fixed_rate) / nullif(history_fine, 0),
            tokens_per_fine
        ) as history_rate
    from stg_delivery
    where status is distinct from 'carried'
),

costs as (
    select
        run_id,
        call,
        cache_read_tokens,
        cache_write_tokens,
        cost
    from stg_costs
)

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
    round(schema_fine * fixed_rate)::bigint as schema_tokens,
    round(system_fine * fixed_rate)::bigint as system_tokens,
    round(summary_fine * history_rate)::bigint as summary_tokens,
    round((history_fine - summary_fine - reply_fine - result_fine) * history_rate)::bigint as user_tokens,
    round(reply_fine * history_rate)::bigint as reply_tokens,
    round(result_fine * history_rate)::bigint as result_tokens,
    overflow_rule,
    costs.cache_read_tokens,
    costs.cache_write_tokens,
    costs.cost
from rated
inner join costs using (run_id, call)
order by run_id, call
