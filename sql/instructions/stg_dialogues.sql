-- One row per written summary that speaks of the user: what the user had said by then, and what the agent had proposed.
with summaries as (
    select * from stg_compactions
    where is_readable and summary ilike '%user%'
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
        texts.voice = 'user' as is_a_turn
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
),

-- Messages are numbered as they first appear, so this is the reply that the user answered.
exchanges as (
    select
        said.*,
        replies.text as proposal
    from said
    asof left join replies on said.run_id = replies.run_id and said.message > replies.message
)

select
    summaries.run_id,
    summaries.compaction,
    summaries.summary,
    list(exchanges.text order by exchanges.message) as said,
    list(distinct coalesce(exchanges.proposal, '')) as proposed,
    bool_or(exchanges.is_hidden or conversations.start_missing is true or not stg_steps.is_comparable)
    or not bool_or(exchanges.is_a_turn) as is_partial
from summaries
inner join exchanges using (run_id, conversation)
inner join conversations using (run_id, conversation)
inner join stg_steps on summaries.run_id = stg_steps.run_id and summaries.step_call = stg_steps.call
where exchanges.step <= summaries.step
group by all
