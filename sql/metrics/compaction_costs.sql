-- One row per compaction, with what it cost in US dollars. What it saved on later calls is not taken off.
-- `is_estimate` if the trace lacks the summariser's call, which is then taken to be one more call of the agent's model.
-- Empty without: stg_compactions.
-- Public.
with summarisers as (
    select
        run_id,
        stg_compactions.compaction,
        if(count(stg_costs.cost) = count(*), sum(stg_costs.cost), null) as cost
    from stg_compactions
    inner join stg_costs using (run_id)
    where
        stg_costs.status = 'answered'
        and (
            stg_costs.call = stg_compactions.author.call
            or (
                stg_costs.role = 'summarizer'
                and coalesce(stg_costs.parent, stg_compactions.conversation) = stg_compactions.conversation
                and stg_costs.call between coalesce(stg_compactions.previous_call, 0) and stg_compactions.call
            )
        )
    group by all
),

requests as (
    select
        run_id,
        call,
        count(*) as tools
    from tool_runs
    group by all
),

-- A repeated lookup costs its share of the call that asked for it, and its result as input once more.
lookups as (
    select
        run_id,
        stg_compactions.compaction,
        count(*) as lookups,
        list(stg_costs.cost / requests.tools + stg_estimates.coarse * stg_costs.cache_write_rate) as costs
    from stg_repeats
    inner join stg_compactions using (run_id, conversation)
    inner join requests on stg_repeats.run_id = requests.run_id and stg_repeats.call = requests.call
    inner join stg_costs on stg_repeats.run_id = stg_costs.run_id and stg_repeats.call = stg_costs.call
    inner join stg_estimates
        on stg_repeats.run_id = stg_estimates.run_id and stg_repeats.source_message = stg_estimates.message
    where not stg_repeats.is_action and stg_repeats.left_at_call in (stg_compactions.call, stg_compactions.step_call)
    group by all
),

parts as (
    select
        stg_compactions.run_id,
        stg_compactions.compaction,
        if(stg_compactions.by_provider, at_it.server_summary_cost, null) as server_cost,
        summarisers.compaction is null and server_cost is null and stg_compactions.outcome != 'fallback' as is_estimate,
        coalesce(before_it.cache_read_tokens + before_it.cache_write_tokens > 0, false) as was_cached,
        case
            when server_cost is not null then server_cost
            when is_estimate and before_it.uncached_tokens is null then null
            when is_estimate
                then (before_it.reported + before_it.output_tokens)
                    * if(was_cached, before_it.cache_read_rate, before_it.input_rate)
                    + stg_estimates.coarse * before_it.output_rate
            when summarisers.compaction is not null then summarisers.cost
            else 0 * after_it.cost
        end as summarizer_cost,
        -- With no compaction, the next call would have read its prompt from the cache.
        if(
            was_cached,
            after_it.fresh_cost
            - (after_it.reported - coalesce(after_it.cache_read_tokens, 0)) * after_it.cache_read_rate,
            0 * after_it.cost
        ) as cache_cost,
        coalesce(lookups.lookups, 0) as lookups_repeated,
        case
            when lookups.costs is null then 0 * after_it.cost
            when list_count(lookups.costs) = lookups.lookups then list_sum(lookups.costs)
        end as lookup_cost
    from stg_compactions
    inner join stg_estimates using (run_id, message)
    left join summarisers using (run_id, compaction)
    left join lookups using (run_id, compaction)
    left join stg_costs as before_it
        on stg_compactions.run_id = before_it.run_id and stg_compactions.previous_call = before_it.call
    left join stg_costs as at_it on stg_compactions.run_id = at_it.run_id and stg_compactions.call = at_it.call
    left join stg_costs as after_it
        on stg_compactions.run_id = after_it.run_id and stg_compactions.step_call = after_it.call
)

select
    * exclude (was_cached, server_cost),
    summarizer_cost + cache_cost + lookup_cost as cost
from parts
order by run_id, compaction
