-- One row per message that the user or the agent reached back for, and no longer had.
with lost as (
    select * from stg_references
    where case how
            when 'label' then held_with_label < 0.3
            when 'name' then held < 0.4
            else true
        end
    qualify call = min(call) over (partition by run_id, compaction, message)
)

select
    run_id,
    compaction,
    message,
    min(call) as needed_at_call,
    array_to_string(list_sort(list(distinct text)), ' ') as text,
    format(
        case min(how)
            when 'admission' then 'The agent said: "{}"'
            when 'search' then 'The agent went back to the history that was put aside in {}.'
            else 'The user said "{}", and ' || if(
                    min(how) = 'label' and min(held) >= 0.6,
                    'the prompt still held the point, but not its number.',
                    'the prompt no longer held what that refers to.'
                )
        end,
        left(arg_min(quote, (how, quote)), 200)
    ) as evidence
from lost
group by run_id, compaction, message
-- The agent's search or admission is the same loss as the user's reference that led to it.
qualify min(how) in ('label', 'name')
    or row_number() over (
        partition by run_id, compaction order by min(how) not in ('label', 'name'), min(call), message
    ) = 1
