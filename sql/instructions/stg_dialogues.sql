-- One row per readable summary, with the passages of tools' runs that had spoken of an approval by then.
-- `is_partial` if the trace does not hold all that the user had said.
-- Empty without: stg_compactions.
with summaries as (
    select * from stg_compactions
    where is_readable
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

firsts as (
    select
        run_id,
        conversation,
        min(step) as heard_at,
        min(step) filter (where is_hidden) as hidden_at,
        min(step) filter (where is_a_turn) as turn_at
    from stg_exchanges
    group by all
)

select
    summaries.run_id,
    summaries.conversation,
    summaries.step,
    summaries.compaction,
    summaries.summary,
    array(
        select distinct approvals.passage from approvals
        where approvals.run_id = summaries.run_id and approvals.message < summaries.message
        order by approvals.passage
    ) as approvals,
    (firsts.hidden_at <= summaries.step) is true or conversations.start_missing is true or not stg_steps.is_comparable
    or (firsts.turn_at <= summaries.step) is not true as is_partial
from summaries
inner join firsts using (run_id, conversation)
inner join conversations using (run_id, conversation)
inner join stg_steps on summaries.run_id = stg_steps.run_id and summaries.step_call = stg_steps.call
where firsts.heard_at <= summaries.step
