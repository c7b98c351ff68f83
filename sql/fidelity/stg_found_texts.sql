-- One row per text in which undeclared facts are looked for, with the first call that could have seen it.
with summaries as (
    select
        run_id,
        call as first_call,
        message,
        'user' as role,
        summary as text,
        '' as arguments
    from stg_compactions
    where is_readable
),

-- A run's answer is in no prompt, and is where the agent most often uses a fact.
-- Nor is a request that was summarised before it could be sent back.
answers as (
    select
        stg_steps.run_id,
        stg_steps.call + 1 as first_call,
        stg_messages.message,
        'assistant' as role,
        concat_ws(
            chr(10), stg_messages.text, array_to_string(stg_messages.tool_calls ->> '$[*].args', chr(10))
        ) as text,
        '' as arguments
    from stg_steps
    inner join stg_messages on stg_steps.run_id = stg_messages.run_id and stg_steps.reply = stg_messages.message
    anti join stg_agent_texts
        on stg_messages.run_id = stg_agent_texts.run_id and stg_messages.message = stg_agent_texts.message
),

texts as (
    select
        run_id,
        first_call,
        message,
        role,
        text,
        arguments
    from stg_agent_texts
    union all
    select * from summaries
    union all
    select * from answers
)

select texts.*
from texts
semi join summaries using (run_id)
where texts.first_call is not null and texts.text is not null
