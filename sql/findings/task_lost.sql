-- One row per task, and one per change of history after the task left: does anything still state it?
-- The task is the latest question with at least three key words, so "Carry on." is not one.
-- severity: warning
-- meaning: Neither the prompt nor the summary still states the task.
-- not applicable: no task was given
-- in a replay: judged
-- remedy restate_the_task: Have the summary restate the user's request, or put the task in the system prompt.
with judged as (
    select
        run_id,
        holders.conversation,
        holders.call,
        task,
        coalesce(
            bool_or(holders.is_stub or (statements.states_it and not (statements.revives or holders.is_masked))), false
        ) as is_stated,
        bool_or(statements.revives and holders.may_restate) as is_revived,
        case
            when bool_or(holders.is_hidden) then 'The trace does not hold the whole text of the task or the prompt.'
            when bool_or(holders.may_restate and (statements.is_foreign or holders.task_is_foreign))
                then 'The task or the summary is not in English, and they share too few words to tell.'
        end as doubt,
        bool_or(holders.is_marked) as is_marked
    from stg_task_holders as holders
    left join stg_task_statements as statements using (run_id, task, message)
    group by run_id, holders.conversation, holders.call, task
)

select
    judged.run_id,
    min(judged.call) as call,
    if(judged.doubt is null, 'failed', 'unknown') as result,
    coalesce(judged.doubt, concat(
        if(bool_or(judged.is_revived), 'The summary brings back a request that the user had replaced. ', ''),
        'Nothing in the prompt still states the task: "', left(stg_messages.text, 160), '".'
    )) as evidence,
    if(result = 'failed', 'restate_the_task', null) as remedy,
    if(result = 'failed' and bool_or(judged.is_marked), 'restate_the_task', null) as fix
from judged
inner join stg_messages on judged.run_id = stg_messages.run_id and judged.task = stg_messages.message
where not judged.is_stated
group by judged.run_id, judged.conversation, judged.task, stg_messages.text, judged.doubt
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
