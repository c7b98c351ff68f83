-- One row per message that may be a summary: it is marked as one, or it entered a prompt as replies or results left.
with handed as (
    select distinct
        run_id,
        conversation,
        message
    from stg_arrivals
),

replies as (
    select distinct
        run_id,
        conversation,
        reply as message
    from stg_steps
),

stays as (
    select
        stg_presence.*,
        stg_messages.role,
        stg_messages.is_summary,
        stg_messages.is_fixed,
        stg_messages.is_pin,
        stg_messages.is_blinded,
        stg_messages.tool_calls is not null as is_request,
        handed.message is not null as was_handed,
        replies.message is not null as is_reply
    from stg_presence
    inner join stg_messages using (run_id, message)
    left join handed using (run_id, conversation, message)
    left join replies using (run_id, conversation, message)
),

losses as (
    select
        run_id,
        stg_absences.conversation,
        stg_absences.step,
        count_if(stg_messages.role in ('assistant', 'tool') and not stg_messages.is_summary) as replies_and_results
    from stg_absences
    inner join stg_messages using (run_id, message)
    where stg_absences.successor is null
    group by all
    having replies_and_results > 0
),

entered as (
    select
        run_id,
        conversation,
        stg_steps.step,
        stg_steps.call as step_call,
        stg_steps.previous_call,
        stg_steps.is_comparable,
        stays.first_call as call,
        stays.first_position as position,
        stays.message,
        stays.role,
        stays.is_summary,
        stays.is_blinded,
        losses.replies_and_results
    from stays
    inner join stg_steps using (run_id, conversation)
    left join losses using (run_id, conversation, step)
    -- A summary that the conversation was handed belongs to an earlier recording.
    where stg_steps.step = stays.first_step and stays.stay = 1 and not stays.was_handed
        and stays.role in ('user', 'system', 'assistant') and not (stays.is_request or stays.is_pin)
        and (stays.is_summary or (losses.replies_and_results > 0 and not stays.is_reply))
),

-- What a summarising function was given shows the history, even if no call ever sent it.
given as (
    select distinct
        run_id,
        conversation,
        entered.step,
        stg_inputs.message
    from entered
    inner join stg_inputs using (run_id, conversation)
    where stg_inputs.source = 'summarizer' and stg_inputs.after_call between entered.previous_call and entered.call - 1
),

-- Where the trace does not show which messages left, any in the last prompt may have.
gone as (
    select
        run_id,
        conversation,
        step,
        message
    from stg_absences
    semi join entered using (run_id, conversation, step)
    where successor is null
    union
    from given
    union
    select
        run_id,
        conversation,
        entered.step,
        stays.message
    from entered
    inner join stays using (run_id, conversation)
    where not entered.is_comparable and not stays.is_fixed and stays.first_step < entered.step
),

replaced as (
    select
        run_id,
        gone.conversation,
        gone.step,
        list(message order by message) as replaced,
        list(message) filter (where stg_messages.role = 'tool') as results,
        list(message order by message) filter (
            where stg_messages.role = 'user' and not stg_messages.is_summary and gone.step = 1
        ) as opening_tasks,
        bool_or(stg_messages.is_blinded or (stg_messages.text is null and stg_messages.is_summary)) as is_partly_hidden,
        list_filter(
            flatten(list((stg_messages.tool_calls ->> '$[*].name') || (stg_messages.tool_calls ->> '$[*].args.*'))),
            lambda name: length(name) <= 40
        ) as names
    from gone
    inner join stg_messages using (run_id, message)
    group by all
),

neighbours as (
    select
        stays.*,
        entered.message as entrant,
        stays.last_step >= entered.step as is_there,
        stays.first_step = entered.step and stays.first_position > entered.position as is_new_and_later,
        entered.role = 'system' and stays.role = 'system' and stays.first_step = 1 as is_first_system_prompt
    from entered
    inner join stays using (run_id, conversation)
    where stays.first_step <= entered.step and stays.message != entered.message
        and (stays.last_step >= entered.step or stays.was_handed and stays.role = 'user' or stays.first_step = 1)
),

surroundings as (
    select
        run_id,
        conversation,
        entrant as message,
        list(neighbours.message) filter (where is_there and role = 'tool') as results,
        list(neighbours.message) filter (where is_there and role not in ('tool', 'tools')) as kept,
        list(neighbours.message order by neighbours.message)
        filter (where role = 'user' and not is_summary and (was_handed or first_step = 1)) as tasks,
        min(neighbours.message) filter (where is_first_system_prompt and not is_there) as base,
        not bool_or(is_there and not is_fixed) as is_alone,
        -- A summary stands before the newest messages, and a reminder after them.
        not bool_or(is_there and role in ('assistant', 'tool'))
        or bool_or(is_new_and_later and (role in ('assistant', 'tool') or was_handed)) as is_in_the_gap
    from neighbours
    group by run_id, conversation, entrant
),

-- The harness swaps messages of this role even when no history leaves, as with a reminder or a dynamic prompt.
swapped as (
    select distinct
        stays.run_id,
        stays.conversation,
        stays.role
    from stays
    inner join stg_steps
        on stays.run_id = stg_steps.run_id
            and stays.conversation = stg_steps.conversation
            and stays.last_step + 1 = stg_steps.step
    anti join losses
        on stays.run_id = losses.run_id and stays.conversation = losses.conversation and stg_steps.step = losses.step
    where not (stays.was_handed or stays.is_reply or stays.is_summary)
)

select
    entered.*,
    surroundings.base,
    coalesce(replaced.replaced, []) as replaced,
    coalesce(replaced.names, []) as names,
    coalesce(surroundings.kept, []) as kept,
    list_sort(list_distinct(list_concat(replaced.opening_tasks, surroundings.tasks[:1], surroundings.tasks[-20:], [])))
        as tasks,
    list_concat(replaced.results, surroundings.results, []) as results,
    coalesce(replaced.is_partly_hidden, true) as history_is_hidden,
    coalesce(surroundings.is_alone, true) as is_alone,
    coalesce(surroundings.is_in_the_gap, true) as is_in_the_gap,
    swapped.role is not null as is_swapped_anyway,
    exists(
        select 1 from losses
        where losses.run_id = entered.run_id and losses.conversation = entered.conversation
            and abs(losses.step - entered.step) = 1
    ) as is_sliding
from entered
left join replaced using (run_id, conversation, step)
left join surroundings using (run_id, conversation, message)
left join swapped using (run_id, conversation, role)
