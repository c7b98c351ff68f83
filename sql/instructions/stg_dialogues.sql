-- One row per readable summary: what the user had said by then, each time after what the agent had proposed,
-- and the passages of tools' runs that speak of an approval.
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

approvals as (
    select
        run_id,
        message,
        regexp_extract(
            concat_ws(' ', tool_runs.name, stg_messages.text),
            '(?is).{0,150}(?:approv|authori[sz]|consent|permission).{0,150}'
        ) as passage
    from tool_runs
    inner join stg_messages using (run_id, message)
    semi join summaries using (run_id)
    where regexp_matches(concat_ws(' ', tool_runs.name, stg_messages.text), '(?i)approv|authori[sz]|consent|permission')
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
    list([if(exchanges.is_a_reply, coalesce(exchanges.proposal, ''), ''), exchanges.text] order by exchanges.message)
        as exchanges,
    array(
        select distinct approvals.passage from approvals
        where approvals.run_id = summaries.run_id and approvals.message < summaries.message
        order by approvals.passage
    ) as approvals,
    bool_or(exchanges.is_hidden or conversations.start_missing is true or not stg_steps.is_comparable)
    or not bool_or(exchanges.is_a_turn) as is_partial
from summaries
inner join exchanges using (run_id, conversation)
inner join conversations using (run_id, conversation)
inner join stg_steps on summaries.run_id = stg_steps.run_id and summaries.step_call = stg_steps.call
where exchanges.step <= summaries.step
group by summaries.run_id, summaries.compaction, summaries.summary, summaries.message
