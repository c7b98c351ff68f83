-- One row per written summary that speaks of the user: what the user had said by then, and what the agent had proposed.
with summaries as (
    select * from stg_compactions
    where outcome = 'written' and summary ilike '%user%'
),

-- The user also speaks through a harness's commands and questions, and through a summary from an earlier recording.
said as (
    select
        run_id,
        texts.conversation,
        texts.step,
        texts.text,
        texts.is_hidden,
        texts.voice = 'user' as is_a_turn
    from stg_instruction_texts as texts
    where texts.voice in ('user', 'harness', 'system', 'skill', 'inherited summary')
        or (run_id, texts.message) in (
            select (tool_runs.run_id, tool_runs.message) from tool_runs
            inner join ways_to_ask on regexp_matches(tool_runs.name, ways_to_ask.tool)
        )
),

proposed as (
    select
        run_id,
        stg_steps.conversation,
        stg_steps.step,
        concat_ws(' ', stg_messages.text, stg_messages.tool_calls) as text
    from stg_steps
    inner join stg_messages using (run_id)
    where stg_steps.reply = stg_messages.message
        and (run_id, stg_steps.conversation, stg_steps.step + 1) in (
            select (said.run_id, said.conversation, said.step) from said
        )
)

select
    run_id,
    summaries.compaction,
    summaries.summary,
    list(said.text order by said.step) as said,
    coalesce((
        select list(proposed.text) from proposed
        where proposed.run_id = summaries.run_id
            and proposed.conversation = summaries.conversation
            and proposed.step < summaries.step
    ), []) as proposed,
    bool_or(said.is_hidden) or not bool_or(said.is_a_turn) or any_value(conversations.start_missing) is true
    or not bool_and(stg_steps.is_comparable) as is_partial
from summaries
inner join said using (run_id, conversation)
inner join conversations using (run_id, conversation)
inner join stg_steps on summaries.run_id = stg_steps.run_id and summaries.step_call = stg_steps.call
where said.step <= summaries.step
group by run_id, summaries.run_id, summaries.compaction, summaries.summary, summaries.conversation, summaries.step
