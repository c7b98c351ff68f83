-- One row per task, and one per change of history after the task left: does anything still state it?
-- The task is the latest question with at least three key words, so "Carry on." is not one.
-- severity: warning
-- meaning: Neither the prompt nor the summary still states the task.
-- not applicable: no task was given
-- in a replay: judged
with tasks as (
    select
        run_id,
        stg_arrivals.conversation,
        stg_arrivals.step,
        message,
        stg_messages.text,
        -- A list of names is not what states a task.
        list_filter(
            list_transform(
                list_filter(
                    regexp_split_to_array(
                        left(stg_messages.text, 4000) || e'\n' || right(stg_messages.text, 1000), '[.?!:]\s|\n'
                    ),
                    lambda sentence: 3 * len(string_split(sentence, ',')) <= len(string_split(sentence, ' ')) + 3
                    or not contains(sentence, ',')
                ),
                lambda sentence: key_words(sentence)
            ),
            lambda words: len(words) >= 3
        ) as sentences
    from stg_arrivals
    inner join stg_messages using (run_id, message)
    where stg_messages.role = 'user' and not stg_messages.is_summary and len(sentences) > 0
    qualify row_number() over (partition by run_id, stg_arrivals.conversation, stg_arrivals.step order by message desc)
        = 1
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
        tasks.message as task,
        tasks.text,
        lists_values(tasks.text) as has_values,
        tasks.sentences
    from changes
    asof inner join tasks
        on changes.run_id = tasks.run_id and changes.conversation = tasks.conversation and changes.step >= tasks.step
),

statements as (
    select
        run_id,
        stg_presence.conversation,
        stg_presence.first_step,
        stg_presence.last_step,
        message,
        stg_messages.text is null as is_unreadable,
        stg_messages.offload_path is not null as is_stub,
        regexp_split_to_array(stg_messages.text, '[.!]\s|\n') as parts,
        key_words(stg_messages.text) as words,
        -- Rows of looked-up values share the task's words without stating it.
        key_words(array_to_string(list_filter(parts, lambda part: not lists_values(part)), ' ')) as prose_words,
        key_words(array_to_string(list_filter(parts, lambda part: names_an_aim(part)), ' ')) as aim_words
    from stg_presence
    inner join stg_messages using (run_id, message)
    semi join changes using (run_id, conversation)
    where stg_messages.role in ('user', 'system') or stg_messages.is_summary
),

judged as (
    select
        after_changes.run_id,
        after_changes.conversation,
        after_changes.call,
        after_changes.task,
        after_changes.text,
        coalesce(bool_or(
            statements.message = after_changes.task
            or statements.is_stub
            or list_bool_or(list_transform(
                after_changes.sentences,
                lambda sentence: len(list_intersect(
                    sentence, if(after_changes.has_values, statements.words, statements.prose_words)
                )) >= greatest(2, 0.4 * len(sentence))
                or len(list_intersect(sentence, statements.aim_words)) >= greatest(2, 0.25 * len(sentence))
            ))
        ), false) as is_stated,
        coalesce(bool_or(statements.is_unreadable), false) as is_unreadable
    from after_changes
    left join statements
        on after_changes.run_id = statements.run_id
            and after_changes.conversation = statements.conversation
            and after_changes.step between statements.first_step and statements.last_step
    group by all
)

select
    run_id,
    min(call) as call,
    if(is_unreadable, 'unknown', 'failed') as result,
    if(
        is_unreadable,
        'The trace does not hold this summary''s text.',
        'Nothing in the prompt still states the task: "' || left(text, 160) || '".'
    ) as evidence,
    if(is_unreadable, null, 'Have summary_prompt restate the user''s request, or put the task in the system prompt.')
        as remedy
from judged
where not is_stated
group by run_id, conversation, task, text, is_unreadable
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy
from tasks
