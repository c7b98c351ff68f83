-- One row per model call, with each sign for or against a cut. stg_delivery weighs them. None reads a model's name.
-- The thresholds were set on benchmarks/overflow_accuracy.py.
with thresholds as (
    select
        -- No window is smaller than the first, and so no count below the second is what a cut left.
        1024 as smallest_window,
        256 as tiny_count,
        -- Ollama cuts one over-long message to half the window and this many tokens, the more with a start token.
        [2, 3] as half_window_extras,
        -- No tokenizer counts this many times the fine estimate.
        3 as densest_rate,
        -- The last token of a reply is never read back, so it needs no room.
        1 as unread_reply_tokens,
        -- A server that is not known to shift is in doubt once a reply runs this share past the window.
        0.02 as telling_overshoot,
        -- A dropped message may count as this many times its estimate, and a window this full is full.
        1.5 as dropped_rate,
        0.99 as full_share,
        -- A count this close to a round window is at a ceiling, and one below this share of a window is far from it.
        0.9 as ceiling_share,
        0.45 as far_below_share,
        -- A window below this is a local server's or a budget, since hosted models take more.
        100000 as hosted_window,
        -- So many stalls at about the highest count are a plateau.
        3 as plateau_calls,
        -- How far an estimate must be past the window, or a count past an estimate, to tell.
        1.05 as above_the_most,
        1.15 as well_past,
        1.3 as far_past,
        1.5 as likely_halved,
        -- A message up to this share of the window is small.
        0.05 as small_message_share,
        -- The error of a count: for a prompt, for each new message, and as a share of what was added.
        12 as prompt_slack,
        10 as message_slack,
        0.5 as estimate_slack,
        0.05 as tokenizer_slack,
        -- The same for a tokenizer's count from an anchor.
        4 as exact_slack
),

measured as (
    select
        *,
        -- With no window given, the likeliest is the next power of two, or the next length that models are known for.
        least(
            2 ** ceil(log2(greatest(coalesce(most_received, 0), smallest_window))),
            list_min(list_filter(trained_lengths, lambda size: size >= most_received))
        ) as round_window,
        given_window is null or may_use_less and (model_window is null or round_window < model_window)
            as window_in_doubt,
        coalesce(given_window, round_window) as assumed_window,
        -- A declared window may be a budget below the one that the server was given.
        coalesce(model_window, given_window) as server_window,
        likely_sent - received as shortfall,
        received - rounding + output_tokens - unread_reply_tokens as filled,
        is_anchored and tokens is not null as is_exact,
        -- Dropping starts with the oldest message. A cut in the middle can be of any size.
        if(long_prompt = 'cuts_middle', 0, oldest_message) as least_cut,
        lead(surely_cut) over (partition by run_id, conversation, growth_stretch order by call) as next_is_cut,
        plateau_calls <= count_if(stalled and received > ceiling_share * most_received_here)
            over (partition by run_id, conversation, growth_stretch) as on_a_plateau,
        received <= max(received) over (
            partition by run_id, conversation, model order by call rows between unbounded preceding and 1 preceding
        ) as is_no_new_peak
    from stg_counts
    inner join stg_growth using (run_id, call)
    inner join stg_sent_bounds using (run_id, call)
    cross join thresholds
),

shaped as (
    select
        *,
        -- Only a message that does not fit by itself is halved, so other counts land on half a window by chance.
        fine - history_fine + padding + densest_rate * newest_message > 2 * received as could_be_halved,
        could_be_halved and list_contains(half_window_extras, received - assumed_window // 2) as is_half_the_window,
        is_half_the_window or could_be_halved and received > smallest_window / 2
        and list_bool_or(list_transform(half_window_extras, lambda extra: bit_count(received - extra) = 1))
            as is_half_a_window,
        -- A cut leaves less room than the last message dropped, or else leaves half of the window.
        received + rounding + dropped_rate * largest_drop >= full_share * assumed_window
        or is_half_the_window
        or long_prompt = 'cuts_middle' and likely_sent > given_window as could_follow_a_cut,
        received > ceiling_share * round_window and round_window > smallest_window as is_at_a_ceiling,
        prompt_held != 'part' and received >= tiny_count as is_comparable
    from measured
)

select
    run_id,
    call,
    round_window,
    server_window,
    could_follow_a_cut,
    is_at_a_ceiling,

    -- Signs of a cut.
    full_window = 'shifts' and filled > server_window and received <= server_window as reply_shifted,
    least_sent > given_window or as_large_as_a_cut and coalesce(shortfall, 1) > 0 as least_is_past_window,
    likely_sent > given_window and is_exact and shortfall > exact_slack + rounding
    or likely_sent > given_window and next_is_cut and shortfall > least_cut / 2
    or likely_sent > well_past * assumed_window and received < least_sent and could_follow_a_cut
        as likely_is_past_window,
    is_half_a_window and likely_known + unsampled_script > likely_halved * received and most_sent > 2 * received
        as was_halved,
    is_comparable and least_sent - received > greatest(
        prompt_slack + message_slack * is_anchored::int * new_messages,
        if(tokens is null, estimate_slack, tokenizer_slack) * (least_sent - base)
    ) as count_is_too_low,
    -- Small results that arrive together are dropped until the window is just full. A whole prompt seldom lands there
    -- by chance, unless it is at the low estimate too.
    long_prompt != 'refuses' and likely_sent > far_past * given_window
    and received > base + far_past * coarse_rate * new_coarse
    and newest_message between given_window - received and small_message_share * given_window as fills_window_exactly,

    -- Signs that leave it open.
    received > above_the_most * most_sent and is_anchored and tokens is null and not stalled
    and received + least(largest_drop, (1 - ceiling_share) * given_window) > given_window as estimate_is_no_bound,
    case
        when full_window = 'shifts'
            then server_window is null and filled > coalesce(context_window, greatest(round_window, default_window))
        when full_window is null then filled > (1 + telling_overshoot) * server_window
    end as reply_may_have_shifted,
    if(window_in_doubt, likely_sent, least_sent) > round_window and shortfall > least_cut + rounding
    and received + largest_drop > round_window as may_have_met_a_smaller_window,
    is_comparable and received < least(least_sent, estimate_slack * likely_sent) as count_is_low,
    prompt_held = 'part' and is_at_a_ceiling and is_no_new_peak as count_hovers,
    -- A harness may trim what the trace does not show, such as schemas and reminders, and a count then falls once.
    long_prompt = 'refuses' and prompt_held != 'whole' and not (on_a_plateau or is_half_a_window)
    and (received >= least_held or prompt_held != 'history') as hidden_part_may_have_shrunk,

    -- Signs of a whole prompt.
    most_sent <= coalesce(context_window, round_window)
    or most_sent is null and received < far_below_share * context_window as fits_window,
    is_exact and shortfall <= exact_slack * (1 + new_messages) + rounding
    or is_anchored and context_window is null and received >= least_sent as count_agrees,
    messages - fixed_messages > 1 and most_sent - received < least_cut as is_short_by_less_than_a_cut,
    prompt_held != 'part' and received >= least_sent and not could_follow_a_cut as leaves_too_much_room,
    -- What a local server that took a hosted model's name would report after a cut.
    received < least_sent or prompt_held = 'whole' and if(
        given_window < hosted_window,
        could_follow_a_cut or received is null,
        likely_sent > given_window or given_window is null and is_at_a_ceiling and may_have_met_a_smaller_window
    ) as looks_like_a_local_cut
from shaped
