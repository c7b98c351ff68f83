-- One row per message of a conversation that was compacted, except tools' results, with the call at which it left.
-- `call` wrote the message if it is the agent's, and otherwise was the first to be sent it.
-- `extra` is the agent's tool requests, or what a harness wrote around a summary.
with appearances as (
    select
        run_id,
        conversation,
        message,
        first_call as call,
        false as is_input
    from stg_presence
    union all
    select
        run_id,
        conversation,
        reply as message,
        call,
        false as is_input
    from stg_steps
    union all
    select
        run_id,
        conversation,
        stg_arrivals.message,
        stg_steps.call,
        true as is_input
    from stg_arrivals
    inner join stg_steps using (run_id, conversation, step)
),

entered as (
    select
        run_id,
        conversation,
        message,
        min(call) as call,
        bool_or(is_input) as is_input
    from appearances
    semi join stg_compactions using (run_id, conversation)
    group by all
),

gone as (
    select
        run_id,
        conversation,
        message,
        max(call) as left_at_call,
        arg_max_null(compaction, call) as compaction
    from departures
    where fate in ('summarised', 'removed')
    group by all
),

summaries as (
    select distinct on (run_id, conversation, message)
        run_id,
        conversation,
        message,
        summary
    from stg_compactions
    order by compaction
)

select
    run_id,
    conversation,
    message,
    entered.call,
    gone.left_at_call,
    gone.compaction,
    case
        when summaries.message is not null then 'summary'
        when stg_messages.role = 'assistant' then 'agent'
        when stg_messages.role = 'user' and entered.is_input then 'user'
        else 'harness'
    end as speaker,
    coalesce(summaries.summary, stg_messages.text, '') as text,
    coalesce(replace(stg_messages.text, summaries.summary, ' '), stg_messages.tool_calls, '') as extra
from entered
inner join stg_messages using (run_id, message)
left join gone using (run_id, conversation, message)
left join summaries using (run_id, conversation, message)
where stg_messages.role not in ('tool', 'tools')
