-- One row per needed fact: when it entered the prompt, when it left, and where it stood at the last main call.
with endings as (
    select
        run_id,
        max(call) as last_call
    from calls
    where role = 'main' and status = 'answered'
    group by run_id
)

select
    run_id,
    fact_fates.fact_id,
    concat_ws(' ', fact_fates.entity, nullif(array_to_string(fact_fates.qualifiers, ' '), '')) as fact,
    fact_fates.value,
    fact_fates.entered_call,
    fact_fates.left_call,
    endings.last_call,
    fact_fates.fate
from fact_fates
inner join endings using (run_id)
where list_contains(getvariable('runs'), run_id)
order by run_id, fact_fates.entered_call, fact_fates.fact_id
