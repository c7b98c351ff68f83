-- One row per task, and one per change of history after the task left: does anything still state it?
-- The task is the latest question with at least three key words, so "Carry on." is not one.
-- severity: warning
-- meaning: Neither the prompt nor the summary still states the task.
-- not applicable: no task was given
-- in a replay: judged
-- remedy restate_the_task: Pass each summary through rotwatch.guard, or put the task in the system prompt.
-- remedy name_a_reader: Name a reader, as in: rotwatch check --reader ollama:NAME
select
    run_id,
    min(call) as call,
    if(verdict = 'dropped', 'failed', 'unknown') as result,
    case
        when verdict = 'dropped' then format('Nothing in the prompt still states the task: "{}".', left(request, 160))
        when is_hidden then 'The trace does not hold the whole text of the task or the prompt.'
        else 'The prompt no longer quotes the task, and may have it in other words.'
    end as evidence,
    case when verdict = 'dropped' then 'restate_the_task' when not is_hidden then 'name_a_reader' end as remedy,
    if(verdict = 'dropped' and bool_or(is_marked), 'restate_the_task', null) as fix
from stg_task_readings
where verdict != 'kept'
group by run_id, conversation, task, request, verdict, is_hidden
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy,
    null as fix
from stg_messages
semi join stg_arrivals using (run_id, message)
left join stg_tasks using (run_id, message)
where (stg_messages.role = 'user' and stg_messages.is_blinded) or stg_tasks.message is not null
