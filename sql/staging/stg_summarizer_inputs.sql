-- One row per summary and reader, a model or a function: the messages that it was given, and those that it replaced.
with summaries as (
    select *
    from stg_compactions
    where outcome in ('written', 'unknown') and summary is not null
),

summarizer_calls as (
    select
        run_id,
        compaction,
        unnest(summarizer_calls) as call
    from summaries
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
        summaries.compaction,
        stg_inputs.message,
        false as to_a_model
    from summaries
    inner join stg_inputs using (run_id, conversation)
    where stg_inputs.source = 'summarizer'
        and stg_inputs.after_call >= summaries.previous_call
        and stg_inputs.after_call < summaries.call
),

shown as (
    select
        run_id,
        shown_messages.compaction,
        shown_messages.to_a_model,
        list(message order by message) as shown,
        bool_or(stg_messages.is_blinded) as is_blinded
    from shown_messages
    inner join stg_messages using (run_id, message)
    group by all
),

replaced as (
    select
        run_id,
        compaction,
        list(distinct struct_pack(form, summary, in_blocks)) as forms
    from stg_replaced_forms
    group by all
)

select
    shown.*,
    summaries.summary,
    list_sort(replaced.forms) as forms,
    coalesce(len(summaries.summarizer_calls) > 1, false) as in_chunks
from shown
inner join replaced using (run_id, compaction)
inner join summaries using (run_id, compaction)
