-- One row per model call: how its prompt and its count changed since the last call with a count.
with thresholds as (
    select
        -- Text this long must show in a count, as this share of its lower estimate at least.
        12 as least_growth,
        0.25 as least_counted_share,
        -- What replaces a message may be estimated too high by this share of it.
        0.5 as replacement_error,
        -- A reply that counts as this much more than its text holds thinking that the trace does not.
        2 as hidden_thinking_rate,
        50 as hidden_thinking_slack
),

replied as (
    select
        stg_counts.*,
        thresholds.*,
        coalesce(
            stg_counts.reasoning_tokens > 0 or replies.thinking > 0
            or stg_counts.output_tokens > hidden_thinking_rate * replies.fine + hidden_thinking_slack,
            false
        ) as thought,
        history_fine + coalesce(replies.fine, 0) as fine_after,
        least(fine_after, history_coarse + coalesce(replies.coarse, 0)) as least_after
    from stg_counts
    cross join thresholds
    left join stg_message_sizes as replies on stg_counts.run_id = replies.run_id and stg_counts.reply = replies.message
),

summed as (
    select
        *,
        bool_or(thought) over so_far as has_reasoned,
        count_if(ran_server_tools) over so_far as server_tools_so_far,
        -- Local servers keep only the thinking since the last question, and hosted ones may keep more.
        coalesce(if(
            long_prompt = 'refuses',
            bool_or(thought) over (so_far rows between unbounded preceding and 1 preceding),
            bool_or(thought) over (
                partition by run_id, conversation, questions_so_far order by call
                rows between unbounded preceding and 1 preceding
            )
        ), false) as may_count_thinking,
        -- A rounded count stands still for a while, so growth is measured from where it last moved.
        coalesce(rounding > 0 and received = lag(received) over so_far, false) as repeats_a_block
    from replied
    window so_far as (partition by run_id, conversation order by call)
),

paired as (
    select
        *,
        last_value(
            if(
                received is null or repeats_a_block,
                null,
                struct_pack(
                    received, fine, coarse, tokens, thinking, other_script, messages, removed_so_far, attachments,
                    questions_so_far, server_tools_so_far, may_count_thinking, model, prompt_held, response_id,
                    padding, history_fine, schema_fine, fine_after, least_after
                )
            ) ignore nulls
        ) over (partition by run_id, conversation order by call rows between unbounded preceding and 1 preceding)
            as previous
    from summed
),

compared as (
    select
        *,
        received - previous.received as added_reported,
        fine - previous.fine as added_fine,
        coarse - previous.coarse as added_coarse,
        tokens - previous.tokens as added_tokens,
        thinking - previous.thinking as added_thinking,
        other_script - previous.other_script as added_other_script,
        messages - previous.messages as added_messages,
        removed_so_far - previous.removed_so_far as removed,
        added_fine - history_fine + previous.history_fine as added_setup,
        -- Providers render schemas in their own ways, and may defer them, so only the history is sure to count.
        least(added_fine, added_coarse) - replacement_error * removed - greatest(0, previous.padding - padding)
        - abs(added_setup) as surely_added,
        -- Images and what a server's tools found are counted, and have no text to estimate.
        attachments > previous.attachments or server_tools_so_far > previous.server_tools_so_far as added_unsized,
        coalesce(
            previous.received is not null
            and model is not distinct from previous.model
            -- A history that the server holds is all of the earlier prompt, even if the trace lacks its start.
            and ('part' not in (prompt_held, previous.prompt_held) or previous_response_id = previous.response_id)
            and attachments >= previous.attachments
            -- Providers strip earlier thinking when a new question arrives, so the count may then fall.
            and not (previous.may_count_thinking and questions_so_far > previous.questions_so_far),
            false
        ) as is_comparable,
        is_comparable and coalesce(surely_added >= 0, false) as only_grew,
        coalesce(
            only_grew and least(added_fine, added_coarse) >= least_growth
            and added_reported + rounding < least_counted_share * surely_added
            -- Whatever became of the schemas, they took away no more than they held.
            or is_comparable and removed = 0 and prompt_held = 'whole' and added_reported + rounding + least_growth
            < -previous.schema_fine - abs(added_setup - schema_fine + previous.schema_fine),
            false
        ) as stalled
    from paired
)

select
    run_id,
    call,
    added_reported,
    added_fine,
    added_coarse,
    added_tokens,
    added_thinking,
    added_other_script,
    added_messages,
    added_unsized,
    -- The history up to the last reply.
    previous.fine_after as earlier_fine,
    previous.least_after as earlier_history,
    has_reasoned,
    server_tools_so_far,
    repeats_a_block,
    only_grew,
    stalled,
    -- Counts can be carried forward only within a stretch of calls in which the prompt just grew.
    count_if(not only_grew and (received is not null or removed > 0))
        over (partition by run_id, conversation order by call) as growth_stretch
from compared
