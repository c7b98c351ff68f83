-- One row per message of a conversation that was compacted, except tools' results other than skills, with the call
-- at which it left.
-- `call` wrote the message if it is the agent's, and otherwise was the first to be sent it.
-- `extra` is the agent's tool requests, or what a harness wrote around a summary.
-- Empty without: stg_compactions.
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

stays as (
    select
        run_id,
        conversation,
        message,
        max(last_step) + 1 as step
    from stg_presence
    semi join stg_compactions using (run_id, conversation)
    group by all
),

-- A harness's text has no fate, but a skill's leaves with the history around it.
skills as (
    select
        run_id,
        conversation,
        stays.message,
        min(stg_compactions.call) as left_at_call,
        min(stg_compactions.compaction) as compaction,
        any_value(tool_runs.arguments) as arguments
    from stays
    left join tool_runs using (run_id, conversation, message)
    inner join stg_compactions using (run_id, conversation, step)
    where (run_id, stays.message) in (
            select (run_id, texts.message) from stg_instruction_texts as texts
            where texts.voice = 'skill'
        )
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
    coalesce(gone.left_at_call, skills.left_at_call) as left_at_call,
    coalesce(gone.compaction, skills.compaction) as compaction,
    case
        when summaries.message is not null then 'summary'
        when skills.message is not null then 'skill'
        when stg_messages.role = 'assistant' then 'agent'
        when stg_messages.role = 'user' and entered.is_input then 'user'
        else 'harness'
    end as speaker,
    coalesce(summaries.summary, stg_messages.text, '') as text,
    coalesce(replace(stg_messages.text, summaries.summary, ' '), stg_messages.tool_calls, skills.arguments, '') as extra
from entered
inner join stg_messages using (run_id, message)
left join gone using (run_id, conversation, message)
left join summaries using (run_id, conversation, message)
left join skills using (run_id, conversation, message)
where stg_messages.role not in ('tool', 'tools') or skills.message is not null
