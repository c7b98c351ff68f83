-- One row per summary that may be sound: was the summariser shown all the text that it replaced?
-- Empty without: stg_compactions.
-- severity: error
-- meaning: The summariser saw only part of what it replaced.
-- not applicable: no summary was written
-- in a replay: judged
-- remedy show_everything: Show the summariser all that it replaces, and compact before that outgrows it.
with replaced as (
    select
        run_id,
        conversation,
        step,
        count_if(has_text) as messages,
        count_if(not was_shown) as unseen,
        count_if(not was_shown and not may_be_hidden) as surely_unseen
    from stg_departures
    where was_shown is not null
    group by all
)

select
    run_id,
    stg_compactions.call,
    case
        when stg_compactions.by_provider or replaced.unseen = 0 then 'passed'
        when replaced.surely_unseen > 0 or stg_compactions.covers = 'only the end' then 'failed'
        else 'unknown'
    end as result,
    -- Where the summariser's call is not traced, only its summary can suggest what it was shown.
    if(replaced.surely_unseen > 0, null, 'warning') as severity,
    replaced.unseen > 0 as stops_gate,
    case
        when result = 'failed' and severity = 'warning'
            then format('The summary covers only the end of the {:,} characters that it replaced.', replaced_chars)
        when result = 'failed'
            then format(
                    'The summary replaced {} messages with text, and {} reached the summariser cut or not at all.',
                    replaced.messages, replaced.unseen
                )
        when result = 'unknown' then 'The trace does not show what the summariser was given.'
    end as evidence,
    if(result = 'failed', 'show_everything', null) as remedy,
    if(result = 'failed' and stg_compactions.is_marked, 'show_summarizer_everything', null) as fix
from stg_compactions
left join replaced using (run_id, conversation, step)
where stg_compactions.outcome in ('written', 'unknown') and stg_compactions.summary is not null
