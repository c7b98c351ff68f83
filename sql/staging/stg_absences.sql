-- One row per message that a step did not send, although the step before did or it had just arrived.
-- `successor` is the rewritten form that took its place, if any.
with left_the_prompt as (
    select
        run_id,
        conversation,
        last_step + 1 as step,
        message,
        last_position as position,
        true as was_sent
    from stg_presence
),

never_reached_it as (
    select
        stg_arrivals.run_id,
        stg_arrivals.conversation,
        stg_arrivals.step,
        stg_arrivals.message,
        null as position,
        false as was_sent
    from stg_arrivals
    anti join stg_presence
        on stg_arrivals.run_id = stg_presence.run_id
            and stg_arrivals.conversation = stg_presence.conversation
            and stg_arrivals.message = stg_presence.message
            and stg_arrivals.step between stg_presence.first_step and stg_presence.last_step + 1
),

absent as (
    select
        missing.*,
        stg_steps.call,
        stg_messages.role,
        stg_messages.link
    from (
        from left_the_prompt
        union all
        from never_reached_it
    ) as missing
    inner join stg_steps using (run_id, conversation, step)
    inner join stg_messages using (run_id, message)
    where stg_steps.is_comparable and not stg_messages.is_fixed
),

-- An agent that resumes after a pause is handed its results as middleware has already rewritten them.
originals as (
    select stg_arrivals.*
    from stg_arrivals
    inner join stg_messages using (run_id, message)
    where not (stg_arrivals.source = 'checkpoint' and stg_messages.role = 'tool' and stg_arrivals.step > 1)
),

-- Messages that entered a prompt although nobody handed them in: the work of middleware.
inserted as (
    select
        run_id,
        conversation,
        stg_presence.first_step as step,
        message,
        stg_messages.link,
        stg_messages.role = 'user' and stg_messages.offload_path is not null as is_question_stub
    from stg_presence
    inner join stg_messages using (run_id, message)
    anti join originals using (run_id, conversation, message)
    where not stg_messages.is_summary
),

by_link as (
    select
        run_id,
        conversation,
        step,
        link,
        min(message) as successor
    from inserted
    group by all
),

-- Deep Agents can leave a question without an id, and then only the stub's arrival ties the two together.
question_stubs as (
    select
        run_id,
        conversation,
        step,
        'user' as role,
        false as was_sent,
        min(message) as successor
    from inserted
    where is_question_stub
    group by all
)

select
    absent.* exclude (role, link),
    coalesce(by_link.successor, question_stubs.successor) as successor
from absent
left join by_link using (run_id, conversation, step, link)
left join question_stubs using (run_id, conversation, step, role, was_sent)
