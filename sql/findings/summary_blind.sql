-- One row per written summary: was the summariser shown all the text that it replaced?
-- severity: error
-- meaning: The summariser saw only part of what it replaced.
-- not applicable: no summary was written
-- in a replay: judged
with written as (
    select *
    from stg_compactions
    where outcome = 'written'
),

summarizer_calls as (
    select
        run_id,
        compaction,
        unnest(summarizer_calls) as call
    from written
),

shown_messages as (
    select
        summarizer_calls.run_id,
        summarizer_calls.compaction,
        prompts.message,
        true as to_a_model
    from summarizer_calls
    inner join stg_calls using (run_id, call)
    inner join prompts using (run_id, conversation)
    where summarizer_calls.call between prompts.first_call and prompts.last_call
        and stg_calls.prompt_held != 'part'
    union
    select
        run_id,
        written.compaction,
        stg_inputs.message,
        false as to_a_model
    from written
    inner join stg_inputs using (run_id, conversation)
    where stg_inputs.source = 'summarizer'
        and stg_inputs.after_call >= written.previous_call
        and stg_inputs.after_call < written.call
),

shown as (
    select
        run_id,
        shown_messages.compaction,
        shown_messages.to_a_model,
        string_agg(bare_text(stg_messages.text), ' ') as shown_text,
        bool_or(stg_messages.is_redacted) as is_redacted
    from shown_messages
    inner join stg_messages using (run_id, message)
    group by all
),

-- The summariser may be given a message as the agent saw it or as it was before a rewrite.
forms as (
    select
        summarised.run_id,
        summarised.compaction,
        summarised.message,
        unnest([summarised.message, earlier.message]) as form
    from departures as summarised
    left join departures as earlier on summarised.run_id = earlier.run_id and summarised.message = earlier.successor
    where summarised.fate = 'summarised'
),

replaced as (
    select
        forms.run_id,
        forms.compaction,
        forms.message,
        shown.to_a_model,
        bool_or(case
            when contains(shown.shown_text, bare_text(coalesce(earlier.summary, stg_messages.text, ''))) then true
            -- What the summary carries word for word needed no reading.
            when contains(written.summary, coalesce(earlier.summary, stg_messages.text)) then true
            when stg_messages.role = 'tool' and stg_messages.attachments = 0 then false
            -- An image, thinking or a request may be shown between the blocks of a message's text.
            else list_bool_and(list_transform(
                    regexp_split_to_array(stg_messages.text, '[.?!:\n]'),
                    lambda sentence: contains(shown.shown_text, bare_text(sentence))
                ))
        end) as was_shown,
        bool_or(stg_messages.is_redacted) as is_redacted,
        max(length(stg_messages.text)) as chars
    from forms
    inner join shown using (run_id, compaction)
    inner join written using (run_id, compaction)
    inner join stg_messages on forms.run_id = stg_messages.run_id and forms.form = stg_messages.message
    left join stg_compactions as earlier on forms.run_id = earlier.run_id and forms.form = earlier.message
    group by all
),

totals as (
    select
        run_id,
        compaction,
        to_a_model,
        count_if(chars > 0) as messages,
        count_if(not was_shown) as unseen,
        count_if(not was_shown and not is_redacted) as surely_unseen
    from replaced
    group by all
),

-- A function's own inputs count unless it passed some of them on to a model, which then is the summariser.
chosen as (
    select *
    from totals
    qualify row_number() over (
            partition by run_id, compaction order by to_a_model and unseen < messages desc, to_a_model asc
        ) = 1
)

select
    run_id,
    written.call,
    case when chosen.unseen = 0 then 'passed' when chosen.surely_unseen > 0 then 'failed' else 'unknown' end as result,
    case result
        when 'failed'
            then format(
                    'The summary replaced {} messages with text, and the summariser was not shown {} of them in full.',
                    chosen.messages, chosen.unseen
                )
        when 'unknown' then 'The trace does not show what the summariser was given.'
    end as evidence,
    case
        when result = 'failed'
            then 'Pass trim_tokens_to_summarize=None, and lower the trigger until the history fits the summariser.'
    end as remedy
from written
left join chosen using (run_id, compaction)
