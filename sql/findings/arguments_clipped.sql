-- One row per tool request in a prompt: were its arguments cut?
-- severity: warning
-- meaning: A tool's arguments were cut in the history.
-- not applicable: no tool request was sent
with originals as (
    select
        run_id,
        departures.successor as message,
        max(length(stg_messages.tool_calls)) as chars
    from departures
    inner join stg_messages using (run_id, message)
    where stg_messages.tool_calls is not null and departures.successor is not null
    group by all
),

replies as (
    select distinct
        run_id,
        reply as message
    from stg_calls
)

select
    run_id,
    stg_presence.first_call as call,
    if(
        length(stg_messages.tool_calls) < originals.chars
        -- In a reply as the model gave it, the mark is only quoted.
        or (replies.message is null and contains(stg_messages.tool_calls, '...(argument truncated)"')),
        'failed',
        'passed'
    ) as result,
    case
        when result = 'failed'
            then concat(
                    'The arguments of ', stg_messages.tool_calls ->> '$[0].name', ' were cut in the history',
                    format(', from {:,} characters to {:,}', originals.chars, length(stg_messages.tool_calls)), '.'
                )
    end as evidence,
    if(result = 'failed', 'Raise max_length in truncate_args_settings, or pass truncate_args_settings=None.', null)
        as remedy
from stg_presence
inner join stg_messages using (run_id, message)
left join originals using (run_id, message)
left join replies using (run_id, message)
where stg_messages.tool_calls is not null and stg_presence.stay = 1
