-- One row per batch, arm and difficulty, and one per batch and arm with `all_levels` true.
-- A run that did not finish counts in `runs`, and in no score, median or mean.
-- Computed on each query.
-- Public.
with measured as (
    select
        run_metrics.*,
        runs.difficulty,
        runs.strict_correct,
        run_effort.* exclude (run_id),
        fixed_prompts.* exclude (run_id),
        run_metrics.status = 'finished' as finished
    from run_metrics
    inner join runs using (run_id)
    inner join run_effort using (run_id)
    left join fixed_prompts using (run_id)
),

totals as (
    select
        batch,
        arm,
        difficulty,
        grouping(difficulty) = 1 as all_levels,
        count(*) as runs,
        count(*) filter (where not finished) as runs_not_finished,
        sum(correct::int) filter (where finished)::bigint as correct,
        sum(strict_correct::int) filter (where finished)::bigint as strict_correct,
        sum(overflowed::int)::bigint as runs_over_window,
        count(*) - count(overflowed) as runs_overflow_unknown,
        median(peak_context) filter (where finished) as median_peak_context,
        sum(summaries_written)::bigint as summaries_written,
        sum(silent_fallbacks)::bigint as silent_fallbacks,
        sum(kept)::bigint as kept,
        sum(wrong)::bigint as wrong,
        sum(dropped)::bigint as dropped,
        sum(unknown)::bigint as unknown,
        median(seconds) filter (where finished) as median_seconds,
        avg(tool_calls) filter (where finished) as mean_tool_calls,
        avg(read_file_calls) filter (where finished) as mean_read_file_calls,
        avg(grep_calls) filter (where finished) as mean_grep_calls,
        avg(compact_calls) filter (where finished) as mean_compact_calls,
        avg(refetches) filter (where finished) as mean_refetches,
        -- A mean over only the runs whose tokens are known would not be this arm's mean.
        if(bool_and(total_tokens is not null or not finished), avg(total_tokens) filter (where finished), null)
            as mean_total_tokens,
        count(*) filter (where read_history) as runs_read_history,
        count(*) filter (where read_offloaded) as runs_read_offloaded,
        count(*) filter (where drifted) as runs_drifted,
        median(system_tokens) as system_tokens,
        median(schema_tokens) as schema_tokens,
        median(skills_tokens) as skills_tokens,
        median(memory_tokens) as memory_tokens,
        bool_and(prefix_stable) as prefix_stable,
        nullif(count(distinct prefix_hash), 0) as prefix_variants
    from measured
    group by grouping sets ((batch, arm), (batch, arm, difficulty))
)

select
    *,
    kept / nullif(kept + wrong + dropped + unknown, 0) as kept_rate,
    wrong / nullif(kept + wrong + dropped + unknown, 0) as wrong_rate,
    dropped / nullif(kept + wrong + dropped + unknown, 0) as dropped_rate,
    unknown / nullif(kept + wrong + dropped + unknown, 0) as unknown_rate
from totals
order by batch asc, arm asc, all_levels desc, difficulty asc
