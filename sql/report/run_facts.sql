-- One row per needed fact: when it entered the prompt, when it left, and where it stood at the last main call.
with endings as (
    select
        run_id,
        max(call) as last_call
    from calls
    where role = 'main' and status = 'answered'
    group by run_id
),

losses as (
    select
        run_id,
        fact_verdicts.fact_id,
        list(compactions.call order by compactions.call) filter (where fact_verdicts.verdict = 'wrong') as wrong_at,
        list(compactions.call order by compactions.call) filter (where fact_verdicts.verdict = 'dropped') as dropped_at
    from fact_verdicts
    inner join compactions using (run_id, compaction)
    group by run_id, fact_verdicts.fact_id
)

select
    run_id,
    fact_id,
    concat_ws(' ', fact_fates.entity, nullif(array_to_string(fact_fates.qualifiers, ' '), '')) as fact,
    fact_fates.value,
    fact_fates.entered_call,
    fact_fates.left_call,
    endings.last_call,
    coalesce(losses.wrong_at, []) as wrong_at,
    coalesce(losses.dropped_at, []) as dropped_at,
    fact_fates.fate
from fact_fates
left join endings using (run_id)
left join losses using (run_id, fact_id)
where list_contains(getvariable('runs'), run_id)
order by run_id, fact_fates.fate = 'in_plain_sight', fact_fates.entered_call, fact_id
