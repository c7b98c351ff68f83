-- One row per step: did messages leave the prompt, or never reach it, with no summary or file in their place?
-- severity: error
-- meaning: Messages are gone, with no summary or file in their place.
-- not applicable: no agent ran
with lost as (
    select
        run_id,
        departures.call,
        count_if(departures.fate = 'removed' and departures.was_sent) as removed,
        count_if(departures.fate = 'removed' and not departures.was_sent) as never_sent,
        count_if(departures.fate = 'cleared') as cleared,
        arg_min(
            concat(departures.role, ': ', left(coalesce(nullif(stg_messages.text, ''), stg_messages.tool_calls), 80)),
            message
        )
            as oldest
    from departures
    inner join stg_messages using (run_id, message)
    where departures.fate in ('removed', 'cleared')
    group by all
)

select
    run_id,
    call,
    case when lost.oldest is not null then 'failed' when stg_steps.is_comparable then 'passed' else 'unknown' end
        as result,
    case result
        when 'failed'
            then concat(
                    'With no summary or file in their place, ',
                    concat_ws(
                        ' and ',
                        nullif(lost.removed, 0) || ' message(s) left the prompt',
                        nullif(lost.never_sent, 0) || ' message(s) never reached the prompt',
                        nullif(lost.cleared, 0) || ' message(s) were cleared or cut'
                    ),
                    '. The oldest is "', lost.oldest, '".'
                )
        when 'unknown' then 'The trace lacks part of the prompt.'
    end as evidence,
    case
        when result != 'failed' then null
        when run_id in (select stg_compactions.run_id from stg_compactions) and lost.cleared = 0
            then 'Use one summariser: a subclass of SummarizationMiddleware runs beside the default one.'
        else 'Summarise or offload rather than trim or clear; if the loss is meant, allow history_lost in the policy.'
    end as remedy
from stg_steps
left join lost using (run_id, call)
