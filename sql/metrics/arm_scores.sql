-- One row per batch and arm. A run that did not finish is counted in `runs` and is never scored.
-- Computed on each query.
-- Public.
with totals as (
    select
        batch,
        arm,
        count(*) as runs,
        count(*) filter (where status != 'finished') as runs_not_finished,
        count(correct) filter (where status = 'finished') as scored,
        sum(correct::int) filter (where status = 'finished')::bigint as correct,
        sum(overflowed::int)::bigint as runs_over_window,
        count(*) - count(overflowed) as runs_overflow_unknown,
        median(peak_context) as median_peak_context,
        sum(summaries_written)::bigint as summaries_written,
        sum(silent_fallbacks)::bigint as silent_fallbacks,
        sum(kept)::bigint as kept,
        sum(wrong)::bigint as wrong,
        sum(dropped)::bigint as dropped,
        sum(unknown)::bigint as unknown,
        sum(lost_to_fallback)::bigint as lost_to_fallback,
        median(seconds) as median_seconds,
        coalesce(sum(instructions), 0)::bigint as instructions,
        coalesce(sum(instructions_kept), 0)::bigint as instructions_kept,
        coalesce(sum(instructions_lost), 0)::bigint as instructions_lost,
        coalesce(sum(instructions_unknown), 0)::bigint as instructions_unknown,
        -- A sum over runs of which some are unknown would be too low. A run with no answer cost nothing.
        if(bool_and(cost is not null or (model_calls = 0 and output_tokens is null)), sum(cost), null) as cost
    from run_metrics
    left join instruction_counts using (run_id)
    group by batch, arm
)

select
    *,
    correct / nullif(scored, 0) as correct_rate,
    kept / nullif(kept + wrong + dropped + unknown, 0) as kept_rate,
    wrong / nullif(kept + wrong + dropped + unknown, 0) as wrong_rate,
    dropped / nullif(kept + wrong + dropped + unknown, 0) as dropped_rate,
    unknown / nullif(kept + wrong + dropped + unknown, 0) as unknown_rate,
    instructions_kept / nullif(instructions, 0) as instructions_kept_rate
from totals
order by batch, arm
