-- One row per run. `gap` says why no check of it can pass, if its trace is not whole.
-- Computed on each query.
select
    run_id,
    case
        when incomplete is not null then 'The trace is incomplete: ' || incomplete || '.'
        when status = 'unfinished' then 'The run did not finish.'
        when run_id not in (
                select conversations.run_id from conversations
                where conversations.speaker is not null
            ) then 'The run saw no model call.'
    end as gap,
    source = 'replay' as is_replay
from runs
