-- One row per call that was sent, with its tokens by what they are charged as.
with starts as (
    select
        run_id,
        started_at
    from trace_runs
)

select
    run_id,
    call,
    conversation,
    parent,
    role,
    status,
    provider,
    stg_calls.model,
    -- Prices change from day to day, and for some providers with the time of day.
    time_bucket(interval 30 minutes, coalesce(stg_calls.started_at, stg_calls.ended_at, starts.started_at, now()))
        as period,
    reported,
    output_tokens,
    -- A store from before reads and writes were kept apart has only their sum.
    if(cache_write_tokens is null, null, cached_tokens) as cache_read_tokens,
    cache_write_tokens,
    least(coalesce(cache_write_1h_tokens, 0), coalesce(cache_write_tokens, 0)) as long_write_tokens,
    if(
        cached_tokens > 0 and cache_write_tokens is null,
        null,
        greatest(coalesce(reported, 0) - coalesce(cached_tokens, 0) - coalesce(cache_write_tokens, 0), 0)
    ) as uncached_tokens,
    from_json(
        compaction_usage,
        '{"input_tokens": "bigint", "cached_tokens": "bigint", "cache_write_tokens": "bigint",
        "cache_write_1h_tokens": "bigint", "output_tokens": "bigint"}'
    ) as by_server
from stg_calls
inner join starts using (run_id)
where status is distinct from 'carried'
