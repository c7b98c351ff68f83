-- One row per probe run: its peak, the sizes between which its first compaction fired, and its fixed prompt.
with first_compactions as (
    select
        run_id,
        call,
        tokens_before
    from compactions
    where compaction = 1
)

select
    run_id,
    max(calls.sent_tokens) as peak_tokens,
    max(first_compactions.call) is not null as compacted,
    max(calls.sent_tokens) filter (where calls.call < first_compactions.call and calls.status = 'answered')
        as last_sent_tokens,
    -- A prompt that was refused may have been clipped as well as summarised.
    greatest(
        max(first_compactions.tokens_before), max(calls.sent_tokens) filter (where calls.call < first_compactions.call)
    ) as forestalled_tokens,
    arg_min(calls.system_tokens, calls.call) as system_tokens,
    arg_min(calls.schema_tokens, calls.call) as schema_tokens
from calls
left join first_compactions using (run_id)
where calls.role = 'main'
group by run_id
