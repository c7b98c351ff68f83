-- One row per step of an agent's conversation.
select
    run_id,
    conversation,
    step,
    call,
    role,
    reply,
    coalesce(lag(call) over in_conversation, 0) as previous_call,
    -- Whether the trace shows all the history that this step and the one before it sent.
    prompt_held in ('whole', 'history') and coalesce(lag(prompt_held) over in_conversation, '') != 'part'
        as is_comparable
from stg_calls
where is_step and role in ('main', 'subagent')
window in_conversation as (partition by run_id, conversation order by call)
