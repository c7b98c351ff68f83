-- One row per batch and replayed arm: its finished runs, beside the very runs that they were made from.
-- The original's calls and tokens are those of whole runs, which is what running the agents again would cost.
-- Computed on each query.
with answered as (
    select
        run_id,
        count(*) as calls
    from calls
    where status = 'answered'
    group by run_id
),

found as (
    select
        run_id,
        count(*) filter (where verdict = 'kept') as found_kept,
        count(*) filter (where verdict = 'dropped') as found_dropped
    from found_facts
    group by run_id
),

measured as (
    select
        run_metrics.*,
        runs.source,
        runs.model,
        runs.derived_from,
        coalesce(answered.calls, 0) as calls,
        coalesce(found.found_kept, 0) as found_kept,
        coalesce(found.found_dropped, 0) as found_dropped,
        coalesce(told.instructions_kept, 0) as instructions_kept,
        coalesce(told.instructions_lost, 0) as instructions_lost,
        coalesce(told.instructions_unknown, 0) as instructions_unknown,
        if(answered.calls is null, 0, run_metrics.sent_tokens + run_metrics.output_tokens) as tokens
    from run_metrics
    inner join runs using (run_id)
    left join answered using (run_id)
    left join found using (run_id)
    left join instruction_counts as told using (run_id)
),

totals as (
    select
        replayed.batch,
        replayed.arm,
        original.arm as original_arm,
        count(*) as runs,
        bool_or(replayed.model = 'reference') as reference_model,
        sum(replayed.compactions)::bigint as compactions,
        sum(replayed.summaries_written)::bigint as written,
        sum(replayed.kept)::bigint as kept,
        sum(replayed.wrong)::bigint as wrong,
        sum(replayed.dropped)::bigint as dropped,
        sum(replayed.unknown)::bigint as unknown,
        sum(replayed.lost_to_fallback)::bigint as lost,
        sum(replayed.found_kept)::bigint as found_kept,
        sum(replayed.found_dropped)::bigint as found_dropped,
        sum(replayed.instructions_kept)::bigint as instructions_kept,
        sum(replayed.instructions_lost)::bigint as instructions_lost,
        sum(replayed.instructions_unknown)::bigint as instructions_unknown,
        sum(replayed.calls)::bigint as calls,
        -- A sum over runs of which some are unknown would be too low.
        if(count(replayed.tokens) = count(*), sum(replayed.tokens), null)::bigint as tokens,
        sum(original.compactions)::bigint as original_compactions,
        sum(original.summaries_written)::bigint as original_written,
        sum(original.kept)::bigint as original_kept,
        sum(original.wrong)::bigint as original_wrong,
        sum(original.dropped)::bigint as original_dropped,
        sum(original.unknown)::bigint as original_unknown,
        sum(original.lost_to_fallback)::bigint as original_lost,
        sum(original.found_kept)::bigint as original_found_kept,
        sum(original.found_dropped)::bigint as original_found_dropped,
        sum(original.instructions_kept)::bigint as original_instructions_kept,
        sum(original.instructions_lost)::bigint as original_instructions_lost,
        sum(original.instructions_unknown)::bigint as original_instructions_unknown,
        sum(original.calls)::bigint as original_calls,
        if(count(original.tokens) = count(*), sum(original.tokens), null)::bigint as original_tokens,
        bool_or(replayed.run_id in (select fact_verdicts.run_id from fact_verdicts)) as has_facts
    from measured as replayed
    inner join measured as original on replayed.derived_from = original.run_id
    where replayed.source = 'replay' and replayed.status = 'finished'
    group by replayed.batch, replayed.arm, original.arm
)

select
    *,
    original_calls / nullif(calls, 0) as call_ratio,
    original_tokens / nullif(tokens, 0) as token_ratio
from totals
order by batch, original_arm, arm
