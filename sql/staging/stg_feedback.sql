-- One row per run in LangSmith and piece of feedback for it. Without `is_news`, a row only corrects earlier feedback.
-- Computed on each query.
with originals as (
    select
        run_id,
        external_id,
        metadata ->> '$.langsmith_project_id' as project_id
    from trace_runs
    where source in ('record', 'langsmith') and try_cast(external_id as uuid) is not null
    -- A run may be both recorded and imported, and only the recording knows the declared facts.
    qualify row_number() over (partition by external_id order by source = 'record' desc, run_id asc) = 1
),

found as (
    select
        run_id,
        kind,
        count(*) as findings,
        count_if(severity = 'error') as errors,
        arg_min(remedy, coalesce(call, 0)) as remedy
    from findings
    group by all
),

by_kind as (
    select
        run_id,
        kind,
        checks.result,
        found.errors,
        case checks.result when 'failed' then found.findings when 'unknown' then null else 0 end as score,
        nullif(concat_ws(' ', checks.reason, found.remedy), '') as reason,
        checks.stops_gate as is_undecided
    from checks
    left join found using (run_id, kind)
),

verdicts as (
    select
        run_id,
        case when sum(errors) > 0 then 'failed' when bool_or(is_undecided) then 'unknown' else 'passed' end as result,
        coalesce(sum(errors), 0) as errors,
        string_agg(kind, ', ' order by kind) filter (where errors > 0 or is_undecided) as kinds
    from by_kind
    group by run_id
),

fidelity as (
    select
        run_id,
        'fidelity' as name,
        kept / (kept + wrong + dropped + unknown) as score,
        format('Declared facts: {} kept, {} wrong, {} dropped, {} unknown.', kept, wrong, dropped, unknown) as reason
    from run_metrics
    where kept + wrong + dropped + unknown > 0
    union all
    select
        run_id,
        'found_facts_kept' as name,
        count_if(verdict = 'kept') / count(*) as score,
        format(
            'Facts found in the history: {} kept, {} dropped, of which the agent later needed {}.',
            count_if(verdict = 'kept'), count_if(verdict = 'dropped'), count_if(missed)
        ) as reason
    from found_facts
    where verdict in ('kept', 'dropped')
    group by run_id
),

feedback as (
    select
        run_id,
        'errors' as name,
        if(result = 'unknown', null, errors) as score,
        result,
        kinds as reason,
        true as is_news
    from verdicts
    union all
    select
        run_id,
        kind as name,
        score,
        result,
        reason,
        result = 'failed' or is_undecided as is_news
    from by_kind
    union all
    select
        run_id,
        name,
        score,
        null as result,
        reason,
        true as is_news
    from fidelity
)

select
    originals.external_id,
    originals.project_id,
    'rotwatch_' || feedback.name as feedback_key,
    round(feedback.score::double, 4) as score,
    feedback.result,
    feedback.reason,
    feedback.is_news
from feedback
inner join originals using (run_id)
order by originals.external_id, feedback_key
