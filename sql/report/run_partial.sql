-- One row per call whose prompt the trace does not hold whole.
select
    run_id,
    call,
    case prompt_held
        when 'history' then 'The trace holds this call''s history, but not all of its system prompt and tool schemas.'
        when 'unconfirmed' then 'The trace shows which messages were sent, but not that each was sent unchanged.'
        else 'The trace holds only part of this prompt.'
    end as gap
from trace_calls
where list_contains(getvariable('runs'), run_id) and prompt_held != 'whole'
order by run_id, call
