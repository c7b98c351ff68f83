-- One row per model call, with its sizes, its provider's behaviour and `received`: the reported count, if that is
-- the size of the one prompt that the model read. A sum of rounds is not, nor is a count of the uncached part.
with thresholds as (
    select
        -- A stand-in that gives every call the same count, below this, has counted nothing.
        32 as least_real_count,
        -- The most that new text can count as: this many times its higher estimate, plus the template's tokens.
        1.5 as added_rate,
        32 as added_slack,
        -- A count of the new text alone is at least this share of its lower estimate, and correlates with its size,
        -- unless the sizes spread by less than the last share.
        0.75 as least_new_rate,
        0.7 as least_correlation,
        0.3 as even_spread,
        -- A cut leaves about half the window or more, so a count below these shares is not what a cut left.
        0.3 as small_share_of_window,
        1024 as small_in_any_window,
        0.45 as small_share_of_peak,
        2 / 3 as most_calls,
        -- Text this long must show in a count, as this share of its lower estimate at least.
        12 as least_growth,
        0.25 as least_counted_share,
        -- What a tool on the server adds to a count, at least.
        500 as least_round,
        [1024, 1000, 512, 500, 256, 128, 100, 64, 50, 32, 16, 10] as block_sizes
),

-- A server that has cleared results clears them from each longer prompt too, until the client shortens the history.
clearings as (
    select
        run_id,
        conversation,
        stg_prompt_sizes.removed_so_far,
        min(call) as first_call
    from stg_calls
    inner join stg_prompt_sizes using (run_id, conversation, call)
    where stg_calls.server_cleared > 0
    group by all
),

joined as (
    select
        stg_calls.* replace (if(stg_unseen_prompts.call is null, stg_calls.prompt_held, 'part') as prompt_held),
        stg_prompt_sizes.* exclude (run_id, conversation, call),
        stg_providers.* exclude (run_id, call),
        stg_unseen_prompts.call is not null as prompt_is_unseen,
        stg_calls.server_summary is not null or coalesce(stg_calls.call >= clearings.first_call, false)
            as server_edited,
        coalesce(stg_calls.server_tool_uses, 0) > 0 and coalesce(count_covers, '') != 'prompt' as sums_rounds,
        max(stg_calls.reported) over by_model < least_real_count
        and max(stg_calls.reported) over by_model = min(stg_calls.reported) over by_model as is_placeholder,
        if(server_edited or sums_rounds or is_placeholder, null, stg_calls.reported) as counted
    from stg_calls
    inner join stg_prompt_sizes using (run_id, conversation, call)
    inner join stg_providers using (run_id, call)
    left join stg_unseen_prompts using (run_id, call)
    left join clearings using (run_id, conversation, removed_so_far)
    cross join thresholds
    window by_model as (partition by run_id, stg_calls.model)
),

steps as (
    select
        run_id,
        conversation,
        call,
        counted,
        counted - lag(counted) over in_order as rise,
        least(fine - lag(fine) over in_order, coarse - lag(coarse) over in_order) as least_added,
        added_slack + added_rate * greatest(fine - lag(fine) over in_order, coarse - lag(coarse) over in_order)
            as most_added,
        -- A cache may hold the last reply too.
        least_added - coalesce(lag(output_tokens) over in_order, 0) as least_unreplied,
        coalesce(
            least_added >= (removed_so_far - lag(removed_so_far) over in_order) / 2 and prompt_held != 'part'
            and model is not distinct from lag(model) over in_order,
            false
        ) as grew,
        -- Where the history was left to the server, a count of the new part alone is what a lost history gives.
        previous_response_id is null and counted <= most_added as is_only_the_new_part,
        counted = max(counted) over (partition by run_id, conversation) as is_peak,
        is_only_the_new_part and counted < greatest(
            least(small_share_of_window * given_window, small_in_any_window),
            small_share_of_peak * max(counted) over (partition by run_id, conversation)
        ) as is_small,
        grew and least_added >= least_growth and rise < least_counted_share * least_added as fell_behind,
        grew and rise > most_added and attachments = lag(attachments) over in_order as leapt,
        counted > max(counted) over (in_order rows between unbounded preceding and 1 preceding) as is_new_peak,
        count_covers = 'all_rounds' and rise > most_added + least_round as may_sum_rounds
    from joined
    cross join thresholds
    where counted is not null
    window in_order as (partition by run_id, conversation order by call)
),

signs as (
    select
        *,
        -- A cache that goes cold brings the whole count back. A cut never brings back what it dropped.
        leapt and is_new_peak and lag(is_only_the_new_part) over in_order as rebounds,
        -- The upper limit leaves out NaN, which a count that never moves gives.
        greatest(
            corr(counted, least_added) filter (where grew) over everywhere,
            corr(counted, least_unreplied) filter (where grew) over everywhere
        ) between least_correlation and 2 as follows_the_new_part,
        bool_and(counted + added_slack >= least_new_rate * least_unreplied) filter (where grew) over everywhere
            as holds_the_new_part,
        stddev_pop(least_added) filter (where grew) over everywhere
        < even_spread * avg(least_added) filter (where grew) over everywhere as adds_evenly,
        -- Not every source says that a server tool ran. Its count stands above those before and after it.
        leapt and may_sum_rounds and lead(fell_behind) over in_order
        and rise + lead(rise) over in_order > least_added + lead(least_added) over in_order as is_spike
    from steps
    cross join thresholds
    window everywhere as (partition by run_id, conversation), in_order as (everywhere order by call)
),

partial as (
    select
        run_id,
        call,
        coalesce(
            -- A count that only ever stalls at its peak is held there by a limit.
            is_only_the_new_part and bool_or(fell_behind and is_small and not is_peak) over everywhere and (
                bool_or(rebounds) over everywhere
                or is_small
                and count_if(grew and is_small) over everywhere > most_calls * count_if(grew) over everywhere
                and holds_the_new_part and (follows_the_new_part or adds_evenly)
            ),
            false
        ) as leaves_out_cache,
        coalesce(is_spike, false) as is_spike
    from signs
    window everywhere as (partition by run_id, conversation)
),

blocks_tried as (
    select unnest(block_sizes) as size
    from thresholds
),

blocks as (
    select
        run_id,
        model,
        size as block
    from joined
    cross join blocks_tried
    where counted is not null
    group by run_id, model, size
    having count(*) > 1 and max(counted % size) = 0
    qualify size = max(size) over (partition by run_id, model)
)

select
    joined.* exclude (counted, sums_rounds, is_placeholder),
    if(partial.leaves_out_cache or partial.is_spike, null, joined.counted) as received,
    coalesce(joined.server_tool_uses, 0) > 0 or coalesce(partial.is_spike, false) as ran_server_tools,
    -- How far a count can be off, where the provider rounds all of them to blocks.
    coalesce(blocks.block - 1, 0) as rounding
from joined
left join partial using (run_id, call)
left join blocks on joined.run_id = blocks.run_id and joined.model is not distinct from blocks.model
