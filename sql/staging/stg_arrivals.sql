-- One row per message that a step ought to send: an input, a tool's result, or the reply that requested it.
with results as (
    select *
    from tool_runs
    where conversation is not null and message is not null
    -- Of a tool that was retried, only the last result counts.
    qualify row_number() over (partition by run_id, conversation, call, tool_call_id order by tool_run desc) = 1
),

arrived as (
    select
        run_id,
        conversation,
        after_call,
        message,
        source
    from stg_inputs
    where source in ('caller', 'checkpoint')
    union all
    select
        run_id,
        conversation,
        coalesce(call, 0) as after_call,
        message,
        'tool' as source
    from results
    union all
    select
        run_id,
        conversation,
        call as after_call,
        stg_calls.reply as message,
        'reply' as source
    from stg_calls
    semi join results using (run_id, conversation, call)
    where stg_calls.reply is not null
)

select
    arrived.run_id,
    arrived.conversation,
    stg_steps.step,
    arrived.message,
    min(arrived.source) as source
from arrived
asof inner join stg_steps
    on arrived.run_id = stg_steps.run_id
        and arrived.conversation = stg_steps.conversation
        and arrived.after_call < stg_steps.call
group by all
