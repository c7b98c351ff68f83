-- One row per model call, with the least, likeliest and most tokens that it can have sent.
-- Each estimate is scaled by how the provider counted the run's earlier growth, and is added to the count of the
-- last call that arrived whole (the anchor). So only what was added since has to be estimated.
with marked as (
    select
        *,
        coalesce(
            stalled
            or coalesce(0.9 * (tokens - schema_tokens), 0.7 * least(fine - schema_fine, coarse - schema_coarse))
            > context_window and coalesce(received, 0) <= context_window,
            false
        ) as surely_cut
    from stg_growth
),

screened as (
    select
        *,
        coalesce(fine >= min(fine) filter (where surely_cut) over by_model, false) as as_large_as_a_cut,
        -- The first cut may drop too little to show, so the call before a sure one makes a poor anchor.
        as_large_as_a_cut or (only_grew and coalesce(lead(surely_cut) over by_model, false)) as may_be_cut,
        only_grew and received is not null and added_fine > 0 and added_coarse > 0 and not as_large_as_a_cut as calibrates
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
        sum(added_messages) filter (where calibrates) over earlier as sampled_messages,
        sum(added_reported) filter (where calibrates) over earlier as sampled_reported,
        sum(added_reported ** 2 / added_fine) filter (where calibrates) over earlier as sampled_squares,
        max(received) over (partition by run_id, model, context_window) as most_received,
        max(received) over (partition by run_id, conversation, model, context_window) as most_received_here,
        last_value(
            if(received is null or may_be_cut, null, struct_pack(received, fine, coarse, tokens, messages, padding))
            ignore nulls
        )
            over (partition by run_id, conversation, growth_stretch order by call rows between unbounded preceding and 1 preceding)
            as recent,
        -- After a compaction the nearest known count is the one from before there was any history.
        last_value(
            if(
                received is null or as_large_as_a_cut or history_fine > 300 or prompt_held != 'whole',
                null,
                struct_pack(received, fine, coarse, tokens, messages, padding)
            ) ignore nulls
        ) over (
            partition by run_id, conversation, model, schema_fine order by call
            rows between unbounded preceding and 1 preceding
        ) as opening
    from screened
    window earlier as (partition by run_id, model order by call rows between unbounded preceding and 1 preceding)
),

anchored as (
    select
        *,
        case
            when recent.received is not null then recent
            when prompt_held = 'whole' and attachments = 0 and least(fine - opening.fine, coarse - opening.coarse) > 100
                then opening
        end as anchor
    from calibrated
),

scaled as (
    select
        *,
        anchor.received is not null as is_anchored,
        -- Thinking that was counted as the prompt grew may be stripped by now.
        coalesce(sampled_fine >= 100 and sampled_reported > 0, false)
        and not (has_reasoned and recent.received is null) as is_calibrated,
        coalesce(anchor.received, 0) as base,
        fine - coalesce(anchor.fine, 0) as new_fine,
        coarse - coalesce(anchor.coarse, 0) as new_coarse,
        tokens - coalesce(anchor.tokens, 0) as new_tokens,
        messages - coalesce(anchor.messages, 0) as new_messages,
        if(is_calibrated, sampled_reported / sampled_fine, 1) as fine_rate,
        if(is_calibrated, sampled_reported / sampled_coarse, 1) as coarse_rate,
        abs(new_fine / nullif(new_coarse, 0) / (sampled_fine / sampled_coarse) - 1) > 0.15 as is_other_text,
        -- A margin for scatter among the samples, for having few of them, and for much more text of another kind.
        if(
            is_calibrated,
            least(
                0.6,
                0.02 + 2 * sqrt(greatest(0, sampled_squares / sampled_fine - fine_rate ** 2)) / fine_rate
                + 0.2 / samples + if(new_fine > 3 * sampled_fine / samples and is_other_text, 0.25, 0)
            ),
            0.3
        ) as margin,
        -- What the chat template adds to each message.
        least(greatest(coalesce((sampled_reported - sampled_tokens) / nullif(sampled_messages, 0), 4), 0), 20) as framing,
        -- Below 1 if the tokenizer counts more than this provider does.
        least(1, if(is_calibrated, sampled_reported / nullif(sampled_tokens, 0), 1)) as tokenizer_rate,
        -- Providers render tool schemas in their own ways, so a lower bound leaves them out.
        (not is_anchored)::int as without_schemas
    from anchored
)

select
    * exclude (anchor, recent, opening),
    base + coalesce(
        0.9 * tokenizer_rate * (new_tokens - without_schemas * schema_tokens),
        (1 - margin) * least(
            fine_rate * (new_fine - without_schemas * schema_fine),
            -- So high a rate was learnt from padding, and says nothing of other text.
            if(is_other_text and fine_rate > 1.5, new_coarse - without_schemas * schema_coarse, null),
            coarse_rate * (new_coarse - without_schemas * schema_coarse)
        )
    ) as least_sent,
    base + coalesce(tokenizer_rate * new_tokens + framing * new_messages, fine_rate * new_fine) as likely_sent,
    case
        when prompt_held = 'whole' or is_anchored
            then
                base + 1500 * without_schemas * attachments + coalesce(
                    1.02 * new_tokens + (framing + 4) * new_messages + without_schemas * (60 + schema_tokens / 5),
                    (1 + margin) * greatest(fine_rate * new_fine, coarse_rate * new_coarse)
                    + if(is_calibrated, 0, padding - coalesce(anchor.padding, 0))
                )
    end as most_sent
from scaled
