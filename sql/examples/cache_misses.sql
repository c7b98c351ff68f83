-- Which calls read far less from the cache than the call before them had sent, and did a compaction come between?
with steps as (
    select
        *,
        lag(reported_tokens) over in_conversation as last_prompt,
        -- Some providers leave the count out when nothing was read.
        coalesce(cache_read_tokens, 0 * max(cache_read_tokens) over (partition by run_id, model)) as read_tokens,
        epoch(started_at - lag(started_at) over in_conversation) as seconds_since
    from calls
    where status = 'answered'
    window in_conversation as (partition by run_id, conversation order by call)
)

select
    run_id,
    call,
    least(last_prompt, reported_tokens) - read_tokens as missed_tokens,
    compactions.compaction is not null as after_compaction,
    round(seconds_since) as seconds_since,
    steps.cost
from steps
left join compactions using (run_id, call)
where last_prompt is not null and read_tokens < least(last_prompt, reported_tokens) / 2
order by missed_tokens desc, run_id asc, call asc
