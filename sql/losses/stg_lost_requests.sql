-- One row per open request that a summary left out.
select
    run_id,
    compaction,
    message,
    text,
    asked_again_at_call as needed_at_call,
    format(
        'The agent had not {} this request, the summary leaves it out, and {}.',
        if(was_answered, 'touched', 'finished'),
        if(needed_at_call is null, 'no later step takes it up', 'the user had to ask again')
    ) as evidence
from stg_request_readings
left join opinions using (question)
where opinions.verdict is distinct from 'kept'
