-- One row per run. Kept, wrong, dropped and unknown count written summaries only.
-- Public.
with call_totals as (
    select
        run_id,
        count_if(role = 'main' and status = 'answered') as model_calls,
        max(sent_tokens) filter (where role = 'main') as peak_context,
        -- A sum over calls of which some are unknown would be too low.
        if(count(sent_tokens) = count(*), sum(sent_tokens), null) as sent_tokens,
        sum(output_tokens) as output_tokens,
        -- A call that was refused or broken off has no count, and is taken to cost nothing.
        if(bool_and(cost is not null or (status != 'answered' and reported_tokens is null)), sum(cost), null) as cost
    from calls
    group by run_id
),

compaction_totals as (
    select
        run_id,
        count(*) as compactions,
        count(*) filter (where effective) as effective_compactions,
        count_if(outcome = 'written') as summaries_written,
        count_if(outcome = 'fallback') as silent_fallbacks
    from stg_compactions
    group by run_id
),

fidelity as (
    select
        run_id,
        count_if(compactions.outcome in ('written', 'unknown') and fact_verdicts.verdict = 'kept') as kept,
        count_if(compactions.outcome in ('written', 'unknown') and fact_verdicts.verdict = 'wrong') as wrong,
        count_if(compactions.outcome in ('written', 'unknown') and fact_verdicts.verdict = 'dropped') as dropped,
        count_if(compactions.outcome in ('written', 'unknown') and fact_verdicts.verdict = 'unknown') as unknown,
        count_if(compactions.outcome in ('fallback', 'unusable') and fact_verdicts.verdict != 'kept')
            as lost_to_fallback
    from fact_verdicts
    inner join stg_compactions as compactions using (run_id, compaction)
    group by run_id
),

-- What `checks` says of overflow. Reading it there would have every other kind judged too.
overflow_checks as (
    select
        run_id,
        case
            when bool_or(overflow.result = 'failed') then true
            when bool_and(overflow.result = 'passed' and run_gaps.gap is null and run_gaps.is_replay is not true)
                then false
        end as overflowed
    from overflow
    inner join run_gaps using (run_id)
    inner join stg_calls using (run_id, call)
    where stg_calls.side is null or (stg_calls.side = 'loop' and overflow.result = 'failed')
    group by run_id
)

select
    run_id,
    runs.batch,
    runs.arm,
    runs.task,
    runs.status,
    runs.correct,
    runs.seconds,
    coalesce(call_totals.model_calls, 0)::bigint as model_calls,
    call_totals.peak_context,
    overflow_checks.overflowed,
    coalesce(compaction_totals.compactions, 0) as compactions,
    coalesce(compaction_totals.effective_compactions, 0) as effective_compactions,
    coalesce(compaction_totals.summaries_written, 0)::bigint as summaries_written,
    coalesce(compaction_totals.silent_fallbacks, 0)::bigint as silent_fallbacks,
    coalesce(fidelity.kept, 0)::bigint as kept,
    coalesce(fidelity.wrong, 0)::bigint as wrong,
    coalesce(fidelity.dropped, 0)::bigint as dropped,
    coalesce(fidelity.lost_to_fallback, 0)::bigint as lost_to_fallback,
    call_totals.sent_tokens::bigint as sent_tokens,
    call_totals.output_tokens::bigint as output_tokens,
    coalesce(fidelity.unknown, 0)::bigint as unknown,
    call_totals.cost
from runs
left join call_totals using (run_id)
left join compaction_totals using (run_id)
left join fidelity using (run_id)
left join overflow_checks using (run_id)
order by runs.started_at
