-- One row per unbroken stay of a message in an agent's prompts, at whatever positions.
with stretches as (
    select * from stg_placed_prompts
    where conversation_role in ('main', 'subagent') and first_step <= last_step
),

with_gaps as (
    select
        *,
        coalesce(first_step > 1 + max(last_step) over (
            partition by run_id, conversation, message order by first_step, position
            rows between unbounded preceding and 1 preceding
        ), true) as begins_a_stay
    from stretches
),

numbered as (
    select
        *,
        count_if(begins_a_stay)
            over (partition by run_id, conversation, message order by first_step, position)
        ::bigint as stay
    from with_gaps
)

select
    run_id,
    conversation,
    message,
    stay,
    min(first_step) as first_step,
    max(last_step) as last_step,
    min(first_call) as first_call,
    max(last_call) as last_call,
    arg_min(position, first_step) as first_position,
    arg_max(position, last_step) as last_position
from numbered
group by all
