-- One row per model call: whether all of its prompt reached the model (`whole`, `cut` or `unknown`), and why.
with bounds as (
    select
        *,
        -- With no window declared, the likeliest is the next power of two.
        2 ** ceil(log2(greatest(coalesce(most_received, 0), 1024))) as round_window,
        coalesce(context_window, round_window) as assumed_window,
        -- These services answer an over-long prompt with an error.
        coalesce(
            provider is distinct from 'ollama'
            and regexp_matches(model, '(?i)(?:^|[/.:])(?:claude|gpt-\d|o[1-9]\b|gemini|codex)'),
            false
        ) as refuses,
        lead(surely_cut) over (partition by run_id, conversation, growth_stretch order by call) as next_is_cut,
        likely_sent - received as shortfall,
        -- A cut leaves less room than the last message dropped, or else leaves all or half of the window.
        received + 1.5 * largest_droppable >= 0.99 * assumed_window
        or abs(received - 2 - assumed_window / 2) <= 3 and fine - history_fine + 2 * newest_message > assumed_window
        or received - 2 = assumed_window // 2 and most_sent > assumed_window as could_follow_a_cut,
        -- Ollama picks a window of its own unless it is given num_ctx.
        context_window is null or (provider is not distinct from 'ollama' and model_window is null) as window_in_doubt
    from stg_sent_bounds
),

reasoned as (
    select
        *,
        case
            when status != 'answered' then 'not answered'
            when refuses and prompt_held != 'whole' then 'provider refuses'
            when received > context_window then 'count above window'
            -- A count above the highest estimate shows that the estimate is no bound.
            when received > 1.05 * most_sent and is_anchored and tokens is null and not (refuses or stalled)
                and received + least(largest_droppable, 0.1 * context_window) > context_window then 'count doubtful'
            when most_sent <= most_received_here then 'fits'
            when stalled then 'count stalled'
            when least_sent > context_window or (as_large_as_a_cut and coalesce(shortfall, 1) > 0) then 'past window'
            when
                likely_sent > context_window and is_anchored and tokens is not null and shortfall > 4
                then 'past window'
            when likely_sent > context_window and next_is_cut and shortfall > oldest_message / 2 then 'past window'
            when likely_sent > 1.15 * assumed_window and received < least_sent and could_follow_a_cut
                then 'past window'
            -- Ollama cuts a single over-long message to half the window and two tokens.
            when likely_sent > 1.5 * received and most_sent > 2 * received
                and (received - 2 = context_window // 2 or received > 512 and bit_count(received - 2) = 1)
                then 'count too low'
            when prompt_held != 'part' and received >= 256 and least_sent - received > greatest(
                    12 + 10 * is_anchored::int * new_messages, if(tokens is null, 0.5, 0.05) * (least_sent - base)
                ) then 'count too low'
            -- Only now, since a subagent or summariser may run the same model with a smaller window.
            when most_sent <= most_received then 'fits'
            when refuses then 'provider refuses'
            when most_sent is null then if(received < 0.45 * context_window, 'fits', 'prompt not held')
            when received is null then if(most_sent <= assumed_window, 'fits', 'no count')
            -- A server's real window may be smaller than the declared one.
            when if(window_in_doubt, likely_sent, least_sent) > round_window and shortfall > oldest_message
                and received + largest_droppable > round_window then 'count doubtful'
            when prompt_held != 'part' and received >= 256 and received < least(least_sent, likely_sent / 2)
                then 'count doubtful'
            when most_sent <= assumed_window then 'fits'
            when is_anchored and tokens is not null and shortfall <= 4 + 4 * new_messages then 'count agrees'
            when is_anchored and context_window is null and received >= least_sent then 'count agrees'
            -- A cut drops at least the oldest message, and the count is not short by that much.
            when messages - fixed_messages > 1 and most_sent - received < oldest_message then 'count agrees'
            when received >= least_sent and not could_follow_a_cut then 'count agrees'
            -- Small results that arrive together are dropped until the window is just full. A whole prompt seldom
            -- lands there by chance, unless it is at the low estimate too.
            when likely_sent > 1.3 * context_window and received > base + 1.3 * coarse_rate * new_coarse
                and newest_message between context_window - received and 0.05 * context_window then 'past window'
            else 'count doubtful'
        end as reason
    from bounds
)

select
    *,
    case
        when reason in ('fits', 'count agrees', 'provider refuses') then 'whole'
        when reason in ('count stalled', 'past window', 'count too low') then 'cut'
        when reason != 'not answered' then 'unknown'
    end as delivery,
    case
        when status = 'carried' then null
        when received is not null and (delivery = 'whole' or reason in ('count above window', 'prompt not held'))
            then 'provider'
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
from reasoned
