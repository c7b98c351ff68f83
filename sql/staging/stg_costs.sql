-- One row per call that was sent, with its rates and its cost in US dollars. With no price or no count, that is null.
with priced as (
    select
        stg_usage.*,
        stg_rates.* exclude (provider, model, period, above_tokens)
    from stg_usage
    asof left join stg_rates
        on coalesce(stg_usage.provider, '') = coalesce(stg_rates.provider, '')
            and stg_usage.model = stg_rates.model
            and stg_usage.period = stg_rates.period
            and coalesce(stg_usage.reported, 1) > stg_rates.above_tokens
)

select
    *,
    -- What the part of the prompt costs that was not read from a cache.
    uncached_tokens * input_rate
    + (coalesce(cache_write_tokens, 0) - long_write_tokens) * cache_write_rate
    + long_write_tokens * cache_write_1h_rate as fresh_cost,
    -- A summary that the server wrote within the call. Each later term corrects the rate of a part of the one before.
    priced.by_server.input_tokens * input_rate
    + coalesce(priced.by_server.cached_tokens, 0) * (cache_read_rate - input_rate)
    + coalesce(priced.by_server.cache_write_tokens, 0) * (cache_write_rate - input_rate)
    + coalesce(priced.by_server.cache_write_1h_tokens, 0) * (cache_write_1h_rate - cache_write_rate)
    + coalesce(priced.by_server.output_tokens, 0) * output_rate as server_summary_cost,
    if(
        reported is null,
        null,
        fresh_cost + coalesce(cache_read_tokens, 0) * cache_read_rate + output_tokens * output_rate + request_rate
        + coalesce(server_summary_cost, 0)
    ) as cost
from priced
