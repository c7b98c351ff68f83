-- One row per request that the agent had not dealt with, that a summary left out, and that it did not take up later.
select
    run_id,
    compaction,
    message,
    text,
    asked_again_at_call as needed_at_call,
    concat(
        if(was_answered, 'The agent had not touched this request', 'The agent had not finished this request'),
        ', and the summary leaves it out. ',
        if(needed_at_call is null, 'No later step takes it up.', 'The user had to ask again.')
    ) as evidence
from stg_asks
where not is_withdrawn and held < 0.4 and taken_up < 0.5
    -- An answer need not repeat the request's words, so any trace of them counts.
    and worked_on < if(was_answered, 0.3, 0.7)
