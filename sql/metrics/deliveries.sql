-- One row per message and unbroken series of answered calls at which it was `seen`, `cut`, `partly_cut` or
-- `perhaps_cut`. No provider says where it cut, so that is estimated from the missing tokens and the provider's way.
-- Public.
with cuts as (
    select
        *,
        (sent_tokens - coalesce(received, context_window)) / tokens_per_fine as missing,
        -- The state of the system prompt and schemas, and that of the history between two depths. With no depths,
        -- the first is the state of every message.
        case
            when delivery is null or delivery = 'whole' then (if(delivery = 'whole', 'seen', null), null, null, null)
            when delivery = 'unknown' then ('perhaps_cut', null, null, null)
            when overflow_rule = 'history_not_kept' and earlier_fine is not null
                then (if(inherits_setup, 'cut', 'seen'), 'cut', 0, earlier_fine)
            -- The model began its reply with the whole prompt, and then lost the first half of the window.
            when overflow_rule = 'reply_shifted_window'
                then ('partly_cut', 'partly_cut', 0, server_window / 2 / tokens_per_fine - fine + history_fine)
            when is_half_a_window then ('cut', 'cut', 0, history_fine)
            when coalesce(missing, 0) <= 0 then ('perhaps_cut', null, null, null)
            when long_prompt = 'drops_oldest' then ('seen', 'cut', 0, missing)
            when long_prompt = 'cuts_middle'
                then ('seen', 'cut', greatest(0, history_fine - missing) / 2, (history_fine + missing) / 2)
            else ('perhaps_cut', 'perhaps_cut', 0, (history_fine + missing) / 2)
        end::struct(fixed text, inside text, from_depth double, to_depth double) as cut,
        concat(cut['fixed'], ' ', cut['inside']) as kind,
        -- Depths are measured once for each series of like calls in which no message left its position.
        kind != lag(kind, 1, '') over in_order or cut['inside'] is not null
        and (run_id, lag(call) over in_order) in (select (prompts.run_id, prompts.last_call) from prompts) as is_first
    from stg_delivery
    window in_order as (partition by run_id, conversation order by turn)
),

numbered as (
    select
        * exclude (cut),
        unnest(cut),  -- noqa: AL03
        count_if(is_first) over (order by run_id, conversation, turn)::bigint as series
    from cuts
),

all_series as (
    select distinct on (series)
        *,
        min(turn) over (partition by series) as start
    from numbered
    where fixed is not null
    order by series asc, turn desc
),

pieces as (
    select
        stg_placed_prompts.*,
        series,
        greatest(first_turn, start) as since,
        least(last_turn, turn) as till,
        if(inside is null or sizes.is_fixed, fixed, null) as state,
        sum(if(state is null, sizes.fine, 0)) over (partition by series order by position)
        - sizes.fine as depth,
        depth + sizes.fine / 2 as middle
    from stg_placed_prompts
    inner join all_series using (run_id, conversation)
    inner join stg_message_sizes as sizes using (run_id, message)
    where first_turn <= turn and last_turn >= start
),

history as (
    select * from pieces
    where state is null
),

-- A cut takes the message that it starts in, and each later one whose middle it reaches.
spans as (
    select
        numbered.*,
        opening.position as low,
        least(messages - 1, greatest(low, closing.position)) as high,
        range(lag(messages, 1, 0) over in_order, messages) as entered,
        [low, lag(low) over in_order] as lows,
        [high, lag(high) over in_order] as highs
    from numbered
    asof inner join history as opening on numbered.series = opening.series and from_depth >= opening.depth
    asof left join history as closing on numbered.series = closing.series and to_depth >= closing.middle
    window in_order as (partition by numbered.series order by turn)
),

-- A state can change only when the message enters or an end of the cut passes it, so the work grows with the calls
-- and not with their square.
turning_points as (
    select
        *,
        unnest(list_distinct(
            entered || generate_series(list_min(lows), list_max(lows))
            || generate_series(list_min(highs), list_max(highs))
        )) as position
    from spans
),

states as (
    select
        history.* replace (
            turn as since,
            coalesce(lead(turn) over (partition by series, position order by turn) - 1, till) as till,
            case
                when position not between low and high then 'seen'
                -- No provider drops the newest message.
                when position = messages - 1 and inside = 'cut' then 'partly_cut'
                else inside
            end as state
        )
    from history
    inner join turning_points using (series, position)
    union all
    select * from pieces
    where state is not null
),

moves as (
    select
        *,
        unnest([since, till + 1]) as turn,
        unnest([1, -1]) as sign
    from states
),

-- Series that touch are joined. Where a prompt holds a message twice, the copy that fared better counts.
changes as (
    select
        run_id,
        conversation,
        message,
        turn,
        case
            when sum(sum(sign) filter (where state = 'seen')) over so_far > 0 then 'seen'
            when sum(sum(sign) filter (where state = 'perhaps_cut')) over so_far > 0 then 'perhaps_cut'
            when sum(sum(sign) filter (where state = 'partly_cut')) over so_far > 0 then 'partly_cut'
            when sum(sum(sign)) over so_far > 0 then 'cut'
        end as best
    from moves
    group by run_id, conversation, message, turn
    window so_far as (partition by run_id, conversation, message order by turn)
),

openings as (
    select * from changes
    qualify best is distinct from lag(best) over (partition by run_id, conversation, message order by turn)
)

select
    openings.run_id,
    openings.conversation,
    openings.message,
    opening.call as first_call,
    lead(earlier.call) over in_order as last_call,
    openings.best as state
from openings
left join stg_calls as opening using (run_id, conversation, turn)
asof left join stg_calls as earlier
    on openings.run_id = earlier.run_id and openings.conversation = earlier.conversation
        and openings.turn > earlier.turn
window in_order as (partition by openings.run_id, openings.conversation, openings.message order by openings.turn)
qualify state is not null
