-- One row per change of history after the task left the prompt: is it kept or dropped, or is that unknown?
-- Empty without: stg_task_holders.
with weighed as (
    select
        run_id,
        holders.conversation,
        holders.call,
        task,
        bool_or(holders.is_stub or (traces.is_quoted and not holders.is_masked)) as is_quoted,
        coalesce(bool_or(holders.is_hidden), false) as is_hidden,
        bool_or(holders.is_marked) as is_marked,
        string_agg(traces.text, chr(10) order by message) as text
    from stg_task_holders as holders
    left join stg_task_traces as traces using (run_id, task, message)
    group by run_id, holders.conversation, holders.call, task
),

requested as (
    select
        weighed.*,
        -- A small model is misled by the rules and remarks around a request.
        coalesce((
            select string_agg(wishes.sentence, ' ' order by strpos(stg_messages.text, wishes.sentence))
            from stg_wishes as wishes
            where wishes.run_id = weighed.run_id and wishes.message = weighed.task and wishes.sort = 'request'
        ), stg_messages.text) as request
    from weighed
    inner join stg_messages on weighed.run_id = stg_messages.run_id and weighed.task = stg_messages.message
),

asked as (
    select
        *,
        if(is_quoted or is_hidden, null, md5('task' || chr(0) || request || chr(0) || text)) as question
    from requested
)

select
    asked.*,
    case
        when asked.is_quoted then 'kept'
        when asked.text is null and not asked.is_hidden then 'dropped'
        else coalesce(opinions.verdict, 'unknown')
    end as verdict
from asked
left join opinions using (question)
