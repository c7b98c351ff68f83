-- One row per model call: whether all of its prompt reached the model (`whole`, `cut` or `unknown`), and by which rule.
-- The first question is whether the count agrees with the prompt, whatever the window. Only then is it asked whether
-- a window could have taken a part too small to show. The thresholds were set on benchmarks/overflow_accuracy.py.
with thresholds as (
    select
        -- No window is smaller than the first. A first count below the second may be of the uncached part alone.
        1024 as smallest_window,
        256 as tiny_count,
        -- No tokenizer counts this many times the fine estimate.
        3 as densest_rate,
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
        1.5 as likely_halved,
        -- The likely error of the best estimate, as a share of the way to the upper bound.
        0.3 as likely_error_share,
        -- A count in this lowest share of the way from the lower bound to the best estimate is low.
        0.2 as low_share,
        -- A count is surely too low if it lacks this share of what was added. A tokenizer is this far off a message.
        0.35 as estimate_slack,
        0.05 as tokenizer_slack,
        4 as exact_slack
),

measured as (
    select
        *,
        -- Servers default to a power of two, or to a length that models are known for.
        least(
            2 ** ceil(log2(greatest(coalesce(most_received, 0), smallest_window))),
            list_min(list_filter(trained_lengths, lambda size: size >= most_received))
        ) as round_window,
        coalesce(given_window, round_window) as assumed_window,
        -- A declared window may be a budget below the one that the server was given.
        coalesce(model_window, given_window) as server_window,
        likely_sent - received as shortfall,
        -- The last token of a reply is never read back, so it needs no room.
        received - rounding + output_tokens - 1 as filled,
        is_anchored and tokens is not null as is_tokenized,
        -- Dropping starts with the oldest message. A cut in the middle can be of any size.
        if(long_prompt = 'cuts_middle', 0, oldest_message) as least_cut,
        likely_error_share * (most_sent - likely_sent) as likely_error,
        -- How far the best estimate is past the least that a cut at the round window needs.
        likely_sent - greatest(round_window, received + rounding + least_cut) as excess,
        -- Ollama cuts a message that does not fit by itself to half the window and 2 tokens, or 3 with a start token.
        if(
            fine - history_fine + padding + densest_rate * newest_message > 2 * received
            and received > smallest_window / 2 and coalesce(most_sent > 2 * received, true)
            and max(received) over in_conversation <= 2 * received,
            [2 * (received - 2), 2 * (received - 3)],
            []
        ) as halved_windows,
        len(list_filter(halved_windows, lambda size: bit_count(size) = 1 or size // 2 = given_window // 2)) > 0
            as is_half_a_window,
        len(list_filter(halved_windows, lambda size: size % 1000 = 0)) > 0 or is_half_a_window as may_be_halved,
        -- A cut leaves less room than the last message dropped, or else leaves half of the window.
        received + rounding + dropped_rate * largest_drop >= full_share * assumed_window or is_half_a_window
        or long_prompt = 'cuts_middle' and likely_sent > given_window as could_follow_a_cut,
        received > ceiling_share * round_window and round_window > smallest_window as is_at_a_ceiling,
        least_sent > given_window or as_large_as_a_cut and coalesce(shortfall, 1) > 0
        or likely_sent > given_window and (
            is_tokenized and shortfall > exact_slack + rounding
            or lead(surely_cut) over (in_stretch order by call) and shortfall > least_cut / 2
        )
        or likely_sent > well_past * assumed_window and received < least_sent and could_follow_a_cut as is_past_window,
        is_half_a_window and likely_known + unsampled_script > likely_halved * received as was_halved,
        (is_anchored or received >= tiny_count and prompt_held != 'part')
        and least_sent - received > if(tokens is null, estimate_slack, tokenizer_slack) * abs(least_sent - base)
        + 2 * exact_slack * (1 + changed_messages * is_anchored::int) as is_too_low,
        coalesce(stalled or is_past_window or was_halved or is_too_low, false) as shows_a_cut,
        plateau_calls <= count_if(stalled and received > ceiling_share * most_received) over in_stretch as on_a_plateau,
        -- A history that was left to the server is shown by a count too high to be without it.
        previous_response_id is not null and bool_or(
            previous_response_id is not null and not stalled
            and received >= least_sent and received > most_sent - earlier_history
        ) over in_conversation is not true as history_is_unshown,
        received <= max(received) over earlier as is_no_new_peak,
        -- A tokenizer that has matched the counts so far shows a cut of any size.
        is_tokenized and shortfall > greatest(2 * exact_slack * changed_messages, least_cut / 2)
        and count_if(is_tokenized) over earlier > 1
        and max(abs(shortfall) / (1 + changed_messages)) filter (where is_tokenized) over earlier <= 2 * exact_slack
        or is_anchored and shortfall > least_cut + rounding and received > smallest_window / 2
        and received < least_sent + low_share * (likely_sent - least_sent) as is_low
    from stg_counts
    inner join stg_growth using (run_id, call)
    inner join stg_sent_bounds using (run_id, call)
    cross join thresholds
    window
        in_conversation as (partition by run_id, conversation, model),
        earlier as (in_conversation order by call rows between unbounded preceding and 1 preceding),
        in_stretch as (partition by run_id, conversation, growth_stretch)
),

-- A rule is its name, its result and its condition. The first that holds decides.
ruled as (
    select
        *,
        list_filter([
            -- Is the count one of this prompt?
            -- The server reported its edit, which other checks judge.
            ('server_announced_edit', 'whole', server_edited),
            -- The counts far exceed the traced prompts.
            ('prompt_not_in_trace', 'unknown', prompt_is_unseen),
            -- The given window may be wrong.
            ('count_above_window', 'unknown', received - rounding > given_window),
            -- Does it agree with the prompt? Ollama cuts first and counts what is left, so its count never exceeds the
            -- window, and only an estimate of what was sent can show the cut.
            (
                'history_not_kept', 'cut', history_is_unshown and truncation is distinct from 'auto'
                and bool_or(history_is_unshown and (stalled or is_too_low)) over (partition by run_id, conversation)
            ),
            -- The reply pushed the prompt's start out of the window.
            (
                'reply_shifted_window', 'cut',
                full_window = 'shifts' and filled > server_window and received <= server_window and not shows_a_cut
            ),
            -- A harness may trim what the trace does not show, such as schemas and reminders.
            (
                'hidden_part_may_have_shrunk', 'unknown',
                (shows_a_cut or received < least_sent) and long_prompt = 'refuses' and prompt_held != 'whole'
                and not (on_a_plateau or is_half_a_window) and (received >= least_held or prompt_held != 'history')
            ),
            -- The prompt grew, and the count did not.
            ('count_stalled', 'cut', stalled),
            -- The prompt exceeds the window.
            ('past_window', 'cut', is_past_window),
            -- Ollama cut a message to half the window.
            ('message_halved', 'cut', was_halved),
            -- The count is far too low.
            ('count_too_low', 'cut', is_too_low),
            -- The count is a little too low.
            ('count_below_bound', 'unknown', received < least_sent),
            -- No count shows that the server kept the history.
            ('history_not_shown', 'unknown', history_is_unshown),
            -- Could a window have cut it all the same?
            -- The reply may have overrun the window.
            ('reply_may_have_shifted', 'unknown', case
                when full_window = 'shifts' and server_window is null
                    then filled > coalesce(context_window, greatest(round_window, default_window))
                when full_window is null then filled > (1 + telling_overshoot) * server_window
            end),
            -- The estimate proved too low, near the window.
            (
                'estimate_is_no_bound', 'unknown', received > above_the_most * most_sent and is_anchored
                and tokens is null and received + least(largest_drop, (1 - ceiling_share) * given_window) > given_window
            ),
            -- A prompt as large was counted in this run.
            ('larger_prompt_fitted', 'whole', most_sent <= most_received),
            -- The count stopped rising near a common window size.
            ('count_hovers', 'unknown', prompt_held = 'part' and is_at_a_ceiling and is_no_new_peak),
            -- The count suggests a smaller window.
            (
                'window_may_be_smaller', 'unknown', may_be_halved or is_low
                or coalesce(round_window < given_window, true) and received + largest_drop > round_window
                and excess > if(model_window is null and round_window > smallest_window, -likely_error, 0)
                and (is_anchored or shortfall > 0)
            ),
            -- The highest estimate fits.
            (
                'fits_window', 'whole', most_sent <= coalesce(context_window, round_window)
                or most_sent is null and received < far_below_share * context_window
            ),
            -- The count matches the estimate.
            (
                'count_agrees', 'whole', is_tokenized and shortfall <= exact_slack * (1 + changed_messages) + rounding
                or is_anchored and context_window is null and received is not null
                or messages - fixed_messages > 1 and most_sent - received < least_cut
            ),
            -- More of the window is free than a cut leaves.
            (
                'room_to_spare', 'whole', prompt_held != 'part' and not could_follow_a_cut
                and (likely_sent > well_past * given_window and received < far_below_share * likely_sent) is not true
            ),
            -- The trace lacks part of the prompt.
            ('prompt_partly_held', 'unknown', most_sent is null),
            -- The prompt may not fit, and has no usable count.
            ('no_count', 'unknown', received is null),
            -- A cut prompt could give the same count.
            ('count_fits_a_cut_too', 'unknown', true)
        ], lambda rule: rule[3] and status = 'answered')[1] as first_rule
    from measured
),

-- A service that refuses long prompts settles a doubt, unless the count is one that a local server under its name
-- would give after a cut. This is the only use of a model's name, so a name can never turn a cut into a pass.
settled as (
    select
        *,
        coalesce(
            first_rule[2] = 'unknown' and claims_to_refuse
            and count(reported) over by_model > 0 and not bool_or(first_rule[2] = 'cut') over by_model
            and case
                when first_rule[1] in ('prompt_not_in_trace', 'count_below_bound', 'count_hovers') then false
                when first_rule[1] = 'count_above_window' then prompt_held != 'whole'
                when first_rule[1] = 'hidden_part_may_have_shrunk' then not is_at_a_ceiling
                when history_is_unshown and received is null then false
                when prompt_held != 'whole' then true
                when given_window < hosted_window and could_follow_a_cut is not false then false
                when may_be_halved or is_at_a_ceiling and excess > likely_error then false
                else (likely_sent > given_window) is not true
            end,
            false
        ) as is_settled
    from ruled
    window by_model as (partition by run_id, provider, model, side)
)

select
    *,
    if(is_settled, 'service_refuses', first_rule[1]) as overflow_rule,
    if(is_settled, 'whole', first_rule[2]) as delivery,
    case
        when status = 'carried' then null
        when received is not null and (delivery = 'whole' or most_sent is null and delivery = 'unknown') then 'provider'
        when overflow_rule in ('count_above_window', 'reply_shifted_window', 'reply_may_have_shifted') then 'provider'
        when most_sent is null and coalesce(delivery, '') != 'cut' then null
        when tokens is not null then 'tokenizer'
        else 'estimate'
    end as token_source,
    case
        when token_source = 'provider' then received
        when token_source is not null then round(greatest(likely_sent, received))::bigint
    end as sent_tokens,
    -- Turns the fine estimate of any part of this prompt into tokens.
    if(prompt_held = 'whole', sent_tokens / nullif(fine, 0), fine_rate) as tokens_per_fine
from settled
