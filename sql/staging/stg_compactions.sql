-- One row per compaction, with what became of its summary. `rule` names what decided the outcome.
with endings as (
    select
        run_id,
        stg_summaries.conversation,
        stg_summaries.step,
        helpers.ending,
        helpers.finish_reason
    from stg_summaries
    inner join stg_helper_calls as helpers using (run_id)
    where list_contains(stg_summaries.writers, helpers.call)
    -- Of several calls, the one that ended worst.
    qualify row_number() over (
            partition by run_id, stg_summaries.conversation, stg_summaries.step
            order by list_position(['cut', 'stopped', 'unknown', 'normal'], helpers.ending), helpers.call
        ) = 1
),

weighed as (
    select
        *,
        holds_a_reply or by_provider as has_model,
        carries in ('work', 'the task', 'a quote of the task', 'progress') as has_content,
        -- A model that goes on to state the task has summarised, whatever its opening words sound like.
        (has_model or hides_summarizer) and restates_task and len(writers) <= 1
        and shape in ('error text', 'placeholder', 'a question or an apology') as recovers,
        if(recovers or (shape = 'all but empty' and carries = 'work'), null, shape) as flaw
    from stg_summaries
    left join endings using (run_id, conversation, step)
),

ruled as (
    select
        *,
        case
            when summary is null then 'not in the trace'
            when weighed.author.status = 'failed' then 'summariser failed'
            when flaw in ('error text', 'placeholder') and not is_blinded then flaw
            when ending = 'cut' then 'cut short'
            when ending = 'stopped' then 'stopped by the provider'
            when is_blinded then 'redacted'
            when flaw is not null and flaw != 'all but empty' and (has_model or hides_summarizer or has_content)
                or flaw = 'empty' then flaw
            when speaks_of_trouble and if(has_model, carries = 'nothing' and not restates_task, carries != 'work')
                then 'placeholder'
            when flaw is not null and (has_model or hides_summarizer) then flaw
            when has_model and language = 'english' and speaks_to_the_reader and carries in ('nothing', 'a word')
                and not restates_task then 'a remark to its reader'
            when not has_model and not has_content
                then if(history_is_hidden, 'history not in the trace', 'no model and no content')
            when ending = 'unknown' then 'unknown finish reason'
            when language != 'english' and (may_be_unwilling or not (has_content or carries = 'a detail'))
                and carries != 'work' then 'unread language'
            when has_model then 'from a model'
            else 'carries content'
        end as rule
    from weighed
)

select
    run_id,
    conversation,
    step,
    step_call,
    previous_call,
    call,
    message,
    summary,
    provider,
    author,
    summarizer_calls,
    finish_reason,
    by_provider,
    known_by,
    rule,
    is_summary and not by_provider as is_marked,
    row_number() over (partition by run_id order by call) as compaction,
    rule in ('not in the trace', 'redacted', 'history not in the trace') as is_hidden,
    case
        when rule in ('from a model', 'carries content') then 'written'
        when rule in ('summariser failed', 'error text', 'placeholder', 'no model and no content') then 'fallback'
        when is_hidden or rule in ('unknown finish reason', 'unread language') then 'unknown'
        else 'unusable'
    end as outcome,
    known_by = 'its place' and outcome = 'fallback' and not is_alone as may_be_a_reminder,
    case
        when outcome in ('fallback', 'unusable') then false
        when replies_and_results > 0 then if(outcome = 'written', true, null)
        when is_comparable and (step > 1 or run_id in (select stg_inputs.run_id from stg_inputs)) then false
    end as effective
from ruled
