-- One row per baseline, other arm and measure: their mean rates on the questions that both have.
with rates as (
    select * from question_rates
    where batch = getvariable('batch') and list_contains(getvariable('measures'), measure)
)

select
    baseline.arm as baseline,
    other.arm,
    measure,
    count(*) as questions,
    avg(baseline.hits / baseline.total) as baseline_rate,
    avg(other.hits / other.total) as rate,
    round(avg(other.hits / other.total - baseline.hits / baseline.total), 12) as difference
from rates as baseline
inner join rates as other using (measure, question)
where baseline.arm != other.arm and list_contains(getvariable('baselines'), baseline.arm)
group by baseline.arm, other.arm, measure
order by baseline.arm, other.arm, measure
