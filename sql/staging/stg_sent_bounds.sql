-- One row per model call, with the least, likeliest and most tokens that it can have sent.
-- Each estimate is scaled by how the provider counted the run's earlier growth, and is added to the count of the
-- last call that arrived whole (the anchor). So only what was added since has to be estimated.
with thresholds as (
    select
        -- How far a provider's count may lie from the tokenizer's.
        0.9 as tokenizer_floor,
        1.02 as tokenizer_ceiling,
        -- The margin of an estimate that no count has scaled, and the widest of any.
        0.3 as unscaled_margin,
        0.6 as widest_margin,
        -- The margin of a scaled one adds up from these.
        0.02 as least_margin,
        2 as deviations,
        0.2 as one_sample_margin,
        0.25 as other_text_margin,
        -- Text is of another kind if its two estimates stand this much further apart or closer than the samples' do.
        0.15 as other_text_gap,
        -- So many times a usual step is much more text.
        3 as large_step,
        -- Less text than this says nothing about a rate.
        100 as least_sample,
        -- A count below the lower bound never passes, so that bound has more margin: for like text, and for any.
        0.1 as like_text_margin,
        20 as least_slack,
        -- Prose in long words counts as this share of its fine estimate.
        0.85 as long_word_rate,
        -- A message that left may have counted this share more than its estimate.
        0.5 as removal_error,
        -- However much thinking came with the samples, this share of their count was text.
        0.25 as least_text_share,
        -- Until the samples hold another script, its tokens as a share of its fine estimate: the least, the usual
        -- and the most that is likely. Its coarse estimate is the last share.
        0.12 as least_script_rate,
        0.5 as usual_script_rate,
        0.75 as high_script_rate,
        0.2 as coarse_script_rate,
        -- A script below this share of a text is a few symbols, and samples need this part of its share to cover it.
        0.1 as least_script_share,
        0.5 as script_coverage,
        -- A prompt with no more history than this is a conversation's opening.
        300 as opening_history,
        -- What a chat template adds to each message and to a prompt, and what it adds to the schemas as a share.
        4 as usual_framing,
        20 as most_framing,
        60 as most_preamble,
        0.2 as most_schema_framing,
        1500 as most_per_attachment
),

marked as (
    select
        *,
        coalesce(
            tokenizer_floor * (tokens - schema_tokens),
            (1 - unscaled_margin) * least(fine - schema_fine, coarse - schema_coarse)
        ) as least_held,
        coalesce(
            stalled or least_held > given_window and coalesce(received, 0) <= given_window and not server_edited, false
        ) as surely_cut
    from stg_counts
    inner join stg_growth using (run_id, call)
    cross join thresholds
),

screened as (
    select
        *,
        struct_pack(
            received, fine, coarse, tokens, messages, padding, thinking, other_script, history_fine, removed_so_far
        ) as measures,
        coalesce(fine >= min(fine) filter (where surely_cut) over by_model, false) as as_large_as_a_cut,
        -- The first cut may drop too little to show, so the call before a sure one makes a poor anchor.
        as_large_as_a_cut or (only_grew and coalesce(lead(surely_cut) over by_model, false)) as may_be_cut,
        only_grew and received is not null and added_fine > 0 and added_coarse > 0
        and not (as_large_as_a_cut or added_unsized or repeats_a_block) as calibrates
    from marked
    window by_model as (partition by run_id, conversation, model order by call)
),

calibrated as (
    select
        *,
        count_if(calibrates) over earlier as samples,
        sum(added_fine) filter (where calibrates) over earlier as sampled_fine,
        sum(added_coarse) filter (where calibrates) over earlier as sampled_coarse,
        sum(added_tokens) filter (where calibrates) over earlier as sampled_tokens,
        sum(added_thinking) filter (where calibrates) over earlier as sampled_thinking,
        sum(added_other_script) filter (where calibrates) over earlier as sampled_other_script,
        sum(added_messages) filter (where calibrates) over earlier as sampled_messages,
        sum(added_reported) filter (where calibrates) over earlier as sampled_reported,
        sum(added_reported ** 2 / added_fine) filter (where calibrates) over earlier as sampled_squares,
        max(received) over (partition by run_id, model, side, context_window) as most_received,
        last_value(
            if(received is null or may_be_cut, null, measures) ignore nulls
        ) over (
            partition by run_id, conversation, growth_stretch order by call
            rows between unbounded preceding and 1 preceding
        ) as recent,
        -- After a compaction the nearest known count is the one from before there was any history.
        last_value(
            if(
                received is null or as_large_as_a_cut or history_fine > opening_history or prompt_held != 'whole'
                or attachments > 0 or has_reasoned and turn > 1 or server_tools_so_far > 0,
                null,
                measures
            ) ignore nulls
        ) over (
            partition by run_id, conversation, model, schema_fine order by call
            rows between unbounded preceding and 1 preceding
        ) as opening
    from screened
    window earlier as (
        partition by run_id, model, side order by call rows between unbounded preceding and 1 preceding
    )
),

anchored as (
    select
        *,
        case
            when recent.received is not null then recent
            when prompt_held = 'whole' and attachments = 0
                and least(fine - opening.fine, coarse - opening.coarse) > least_sample then opening
        end as anchor
    from calibrated
),

scaled as (
    select
        *,
        anchor.received is not null as is_anchored,
        -- Thinking that was counted as the prompt grew may be stripped by now.
        coalesce(sampled_fine >= least_sample and sampled_reported > deviations * rounding, false)
        and not (has_reasoned and recent.received is null) as is_calibrated,
        coalesce(anchor.received, 0) as base,
        fine - coalesce(anchor.fine, 0) as new_fine,
        coarse - coalesce(anchor.coarse, 0) as new_coarse,
        tokens - coalesce(anchor.tokens, 0) as new_tokens,
        messages - coalesce(anchor.messages, 0) as new_messages,
        other_script - coalesce(anchor.other_script, 0) as new_other_script,
        if(is_calibrated, sampled_reported / sampled_fine, 1) as fine_rate,
        if(is_calibrated, sampled_reported / sampled_coarse, 1) as coarse_rate,
        if(is_calibrated, sampled_other_script / sampled_fine, 0) as sampled_script_share,
        if(
            tokens is null
            and new_other_script > new_fine * greatest(least_script_share, sampled_script_share / script_coverage),
            greatest(new_other_script, 0),
            0
        ) as unsampled_script,
        new_fine - unsampled_script as known_fine,
        new_coarse - coarse_script_rate * unsampled_script as known_coarse,
        is_calibrated and abs(new_fine / nullif(new_coarse, 0) / (sampled_fine / sampled_coarse) - 1) > other_text_gap
            as is_other_text,
        -- A margin for scatter among the samples, and for having few of them.
        if(
            is_calibrated,
            least_margin + one_sample_margin / samples + rounding / sampled_reported
            + deviations * sqrt(greatest(0, sampled_squares / sampled_fine - fine_rate ** 2)) / fine_rate,
            unscaled_margin
        ) as margin,
        -- Other text widens it, and the more if there is much of it.
        least(
            widest_margin,
            margin + is_calibrated::int
            * if(is_other_text, other_text_margin * (1 + (new_fine > sampled_fine)::int), like_text_margin)
        ) as low_margin,
        least(
            widest_margin,
            margin + if(is_other_text and new_fine > large_step * sampled_fine / samples, other_text_margin, 0)
        ) as high_margin,
        if(is_calibrated, greatest(least_text_share, 1 - greatest(sampled_thinking, 0) / sampled_reported), 1)
            as text_share,
        least(most_framing, greatest(
            0, coalesce((sampled_reported - sampled_tokens) / nullif(sampled_messages, 0), usual_framing)
        )) as framing,
        -- Below 1 if the tokenizer counts more than this provider does.
        least(1, if(is_calibrated, sampled_reported / nullif(sampled_tokens, 0), 1)) as tokenizer_rate,
        -- Providers render tool schemas in their own ways, so a lower bound leaves them out, and any change to them.
        coalesce(abs(new_fine - history_fine + anchor.history_fine), 0) as changed_setup,
        (not is_anchored)::int as without_schemas
    from anchored
)

select
    run_id,
    call,
    least_held,
    surely_cut,
    as_large_as_a_cut,
    most_received,
    is_anchored,
    base,
    abs(new_messages) as changed_messages,
    unsampled_script,
    fine_rate,
    base - rounding - least_slack - changed_setup + coalesce(
        tokenizer_floor * tokenizer_rate * (new_tokens - without_schemas * schema_tokens),
        least_script_rate * unsampled_script + (1 - low_margin) * text_share * least(
            -- A rate above 1 was learnt from padding, or from what the trace does not hold.
            if(is_calibrated, least(1, fine_rate), long_word_rate) * (known_fine - without_schemas * schema_fine),
            coarse_rate * (known_coarse - without_schemas * schema_coarse)
        ) - greatest(0, anchor.padding - padding)
        - removal_error * coalesce(least(anchor.history_fine, removed_so_far - anchor.removed_so_far), 0)
    ) as least_sent,
    base + coalesce(tokenizer_rate * new_tokens + framing * new_messages, fine_rate * known_fine) as likely_known,
    -- Only the count can say how a tokenizer takes a new script.
    likely_known + if(
        received is null or as_large_as_a_cut,
        usual_script_rate * unsampled_script,
        least(
            greatest(received - likely_known, least_script_rate * unsampled_script), high_script_rate * unsampled_script
        )
    ) as likely_sent,
    -- The largest message that a cut could have dropped.
    largest_droppable * if(
        other_script > least_script_share * fine,
        1 - other_script / fine * (1 - if(sampled_script_share > script_coverage, fine_rate, usual_script_rate)),
        1
    ) as largest_drop,
    case
        when prompt_held = 'whole' or is_anchored
            then
                base + rounding + most_per_attachment * without_schemas * attachments + coalesce(
                    tokenizer_ceiling * new_tokens + (framing + usual_framing) * new_messages
                    + without_schemas * (most_preamble + most_schema_framing * schema_tokens)
                    + greatest(0, thinking - coalesce(anchor.thinking, thinking)),
                    (1 + high_margin) * greatest(
                        fine_rate * new_fine,
                        coarse_rate * known_coarse + unsampled_script,
                        -- A rate that was learnt on another script says nothing of figures.
                        if(sampled_script_share > script_coverage, new_fine - new_other_script, null)
                    )
                    + if(is_calibrated, 0, padding - coalesce(anchor.padding, 0))
                )
    end as most_sent
from scaled
