-- One row per summary that may be sound: was the summariser shown all the text that it replaced?
-- severity: error
-- meaning: The summariser saw only part of what it replaced.
-- not applicable: no summary was written
-- in a replay: judged
-- remedy show_everything: Show the summariser all that it replaces, and compact before that outgrows it.
with given as (
    select
        run_id,
        compaction,
        to_a_model,
        unnest(shown) as form
    from stg_summarizer_inputs
),

replaced as (
    select
        run_id,
        compaction,
        to_a_model,
        forms.message,
        -- What redaction left of a text says nothing of the rest.
        bool_or(given.form is not null or (stg_shown.is_found and not forms.is_blinded)) as was_shown,
        bool_or(forms.is_redacted or stg_summarizer_inputs.is_blinded) as may_be_hidden,
        bool_or(forms.has_text) as has_text
    from stg_replaced_forms as forms
    inner join stg_shown using (run_id, compaction, form)
    inner join stg_summarizer_inputs using (run_id, compaction, to_a_model)
    left join given using (run_id, compaction, to_a_model, form)
    group by all
),

totals as (
    select
        run_id,
        compaction,
        to_a_model,
        count(*) filter (where has_text) as messages,
        count_if(not was_shown) as unseen,
        count_if(not was_shown and not may_be_hidden) as surely_unseen
    from replaced
    group by all
),

-- A function's own inputs count unless it passed some of them on to a model, which then is the summariser.
chosen as (
    select *
    from totals
    qualify row_number() over (
            partition by run_id, compaction
            order by to_a_model and (unseen < messages or surely_unseen < unseen) desc, to_a_model asc
        ) = 1
)

select
    run_id,
    stg_compactions.call,
    case
        when stg_compactions.by_provider or chosen.unseen = 0 then 'passed'
        when chosen.surely_unseen > 0 then 'failed'
        else 'unknown'
    end as result,
    case result
        when 'failed'
            then format(
                    'The summary replaced {} messages with text, and the summariser was not shown {} of them in full.',
                    chosen.messages, chosen.unseen
                )
        when 'unknown' then 'The trace does not show what the summariser was given.'
    end as evidence,
    if(result = 'failed', 'show_everything', null) as remedy,
    if(result = 'failed' and stg_compactions.is_marked, 'show_summarizer_everything', null) as fix
from stg_compactions
left join chosen using (run_id, compaction)
where stg_compactions.outcome in ('written', 'unknown') and stg_compactions.summary is not null
