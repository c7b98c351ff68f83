-- Which prompts did the provider cut, and by how much?
select
    runs.arm,
    run_id,
    calls.call,
    calls.context_window,
    calls.sent_tokens,
    calls.reported_tokens,
    calls.sent_tokens - calls.reported_tokens as tokens_lost
from calls
inner join runs using (run_id)
where calls.overflowed
order by tokens_lost desc
