-- One row per arm and verdict on a needed fact. An arm with nothing to judge has one row that says why.
with rates as (
    select * from arm_rates
    where measure in ('kept', 'wrong', 'dropped')
),

unclear as (
    select
        runs.batch,
        runs.arm
    from checks
    inner join runs using (run_id)
    where checks.kind = 'summary_fallback' and checks.result = 'unknown'
    group by runs.batch, runs.arm
)

select
    arm,
    rates.measure as verdict,
    rates.hits as facts,
    rates.total as judged,
    rates.questions,
    rates.rate,
    rates.low,
    rates.high,
    case
        when rates.total is not null then null
        when arm_scores.summaries_written > 0 then 'no needed fact to judge'
        when unclear.arm is not null then 'unknown'
        when arm_scores.silent_fallbacks > 0 then 'no summary, only fallbacks'
        else 'no summary'
    end as note
from arm_scores
left join rates using (batch, arm)
left join unclear using (batch, arm)
where batch = getvariable('batch')
order by arm, list_position(['kept', 'wrong', 'dropped'], verdict)
