-- One row per change of history after the task left the prompt, and message there that might still state it.
-- `message` is null where there is none.
-- Empty without: departures.
with tasks as (
    select
        run_id,
        stg_arrivals.conversation,
        stg_arrivals.step,
        message as task,
        lag(message) over (partition by run_id, stg_arrivals.conversation order by stg_arrivals.input) as earlier_task,
        stg_messages.is_blinded
    from stg_arrivals
    inner join stg_messages using (run_id, message)
    left join stg_tasks using (run_id, message)
    where stg_tasks.message is not null
        or (stg_messages.role = 'user' and stg_messages.is_blinded and not stg_messages.is_summary)
    qualify stg_arrivals.input
        = max(stg_arrivals.input) over (partition by run_id, stg_arrivals.conversation, stg_arrivals.step)
),

changes as (
    select distinct
        run_id,
        conversation,
        stg_steps.step,
        call
    from departures
    inner join stg_steps using (run_id, conversation, call)
    where departures.fate in ('summarised', 'removed')
),

after_changes as (
    select
        changes.*,
        tasks.task,
        tasks.earlier_task,
        tasks.is_blinded
    from changes
    asof inner join tasks
        on changes.run_id = tasks.run_id and changes.conversation = tasks.conversation and changes.step >= tasks.step
),

holders as (
    select
        stg_presence.*,
        stg_messages.text is null or stg_messages.is_blinded as is_hidden,
        stg_messages.offload_path is not null as is_stub,
        stg_compactions.outcome in ('written', 'unknown')
        or (stg_messages.is_summary and stg_compactions.outcome is null) as may_restate,
        stg_compactions.is_marked
    from stg_presence
    inner join stg_messages using (run_id, message)
    left join stg_compactions using (run_id, conversation, message)
    where stg_messages.role in ('user', 'system') or stg_messages.is_summary or stg_compactions.message is not null
)

select
    after_changes.run_id,
    after_changes.conversation,
    after_changes.call,
    after_changes.task,
    after_changes.earlier_task,
    holders.message,
    holders.is_stub,
    holders.may_restate,
    holders.is_marked,
    -- Two masks have the same words.
    after_changes.is_blinded and holders.is_hidden as is_masked,
    holders.is_hidden or (after_changes.is_blinded and holders.message is not null) as is_hidden
from after_changes
left join holders
    on after_changes.run_id = holders.run_id
        and after_changes.conversation = holders.conversation
        and after_changes.step between holders.first_step and holders.last_step
qualify not coalesce(bool_or(holders.message = after_changes.task) over (
        partition by after_changes.run_id, after_changes.call
    ), false)
