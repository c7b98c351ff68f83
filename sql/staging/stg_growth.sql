-- One row per model call: how its prompt and its reported count changed since the last call with a count.
with calls_with_sizes as (
    select
        stg_calls.*,
        stg_prompt_sizes.* exclude (run_id, conversation, call),
        sum(coalesce(stg_calls.reasoning_tokens, 0) + coalesce(length(trace_messages.reasoning), 0))
            over (partition by stg_calls.run_id, stg_calls.conversation order by stg_calls.call)
        > 0 as has_reasoned
    from stg_calls
    inner join stg_prompt_sizes using (run_id, conversation, call)
    left join trace_messages on stg_calls.run_id = trace_messages.run_id and stg_calls.reply = trace_messages.message
),

paired as (
    select
        *,
        last_value(
            if(
                reported is null,
                null,
                struct_pack(
                    reported,
                    fine,
                    coarse,
                    tokens,
                    messages,
                    removed_so_far,
                    attachments,
                    questions_so_far,
                    model,
                    prompt_held
                )
            ) ignore nulls
        ) over earlier as previous
    from calls_with_sizes
    window earlier as (partition by run_id, conversation order by call rows between unbounded preceding and 1 preceding)
),

compared as (
    select
        * exclude (previous),
        reported - previous.reported as added_reported,
        fine - previous.fine as added_fine,
        coarse - previous.coarse as added_coarse,
        tokens - previous.tokens as added_tokens,
        messages - previous.messages as added_messages,
        removed_so_far - previous.removed_so_far as removed,
        coalesce(
            previous.reported is not null
            and model is not distinct from previous.model
            and 'part' not in (prompt_held, previous.prompt_held)
            and attachments >= previous.attachments
            and least(added_fine, added_coarse) >= removed / 2
            -- Providers strip earlier thinking when a new question arrives, so the count may then fall.
            and not (has_reasoned and questions_so_far > previous.questions_so_far),
            false
        ) as only_grew,
        coalesce(
            only_grew
            and least(added_fine, added_coarse) >= 12
            and added_reported < (least(added_fine, added_coarse) - removed / 2) / 4,
            false
        ) as count_stalled,
        -- A count about as small as what was added is of the uncached tokens only, if no window is that small.
        coalesce(
            (reported < 256 or reported <= 1.5 * greatest(added_fine, added_coarse) + 32)
            and reported < greatest(
                least(0.3 * context_window, 1024), 0.45 * max(reported) over (partition by run_id, conversation)
            ),
            false
        ) as count_is_small
    from paired
),

screened as (
    select
        *,
        count_is_small and turn > 1 and bool_or(count_stalled and count_is_small) over whole_conversation
        and 3 * count_if(only_grew and count_is_small) over whole_conversation
        > 2 * count_if(only_grew) over whole_conversation as count_is_partial
    from compared
    window whole_conversation as (partition by run_id, conversation)
)

select
    * exclude (count_stalled, count_is_small, count_is_partial),
    if(count_is_partial, null, reported) as received,
    count_stalled and not count_is_partial as stalled,
    -- Counts can be carried forward only within a stretch of calls in which the prompt just grew.
    count_if(not only_grew and (reported is not null or removed > 0))
        over (partition by run_id, conversation order by call) as growth_stretch
from screened
