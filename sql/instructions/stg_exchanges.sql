-- One row per message in which the user spoke, in a conversation with a readable summary.
-- `proposal` is what the agent had last said, if the user answers that.
-- Empty without: stg_compactions.
with summaries as (
    select * from stg_compactions
    where is_readable
),

asking_tools as (
    select tools.name
    from (select distinct name from tool_runs) as tools
    semi join ways_to_ask on regexp_matches(tools.name, ways_to_ask.tool)
),

-- The user also speaks through a harness's commands and questions, and through a summary from an earlier recording.
said as (
    select
        run_id,
        texts.conversation,
        texts.step,
        texts.message,
        texts.text,
        texts.is_hidden,
        texts.voice = 'user' as is_a_turn,
        texts.voice in ('user', 'tool') as is_a_reply
    from stg_instruction_texts as texts
    where texts.voice in ('user', 'harness', 'system', 'skill', 'inherited summary')
        or (run_id, texts.message) in (
            select (tool_runs.run_id, tool_runs.message) from tool_runs
            semi join asking_tools using (name)
        )
),

replies as (
    select
        run_id,
        message,
        concat_ws(' ', text, tool_calls) as text
    from stg_messages
    semi join summaries using (run_id)
    where role = 'assistant' and not is_summary
)

-- Messages are numbered as they first appear, so this is the reply that the user answered.
select
    said.* exclude (is_a_reply),
    if(said.is_a_reply, coalesce(replies.text, ''), '') as proposal
from said
semi join summaries using (run_id, conversation)
asof left join replies on said.run_id = replies.run_id and said.message > replies.message
