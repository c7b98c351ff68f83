-- One row per batch, arm and measure: a rate with its 95% interval, clustered by question.
-- The interval is Wilson's, on the number of independent trials that the questions are worth, with Student's t
-- in place of the normal quantile. With a single question there is no telling the spread, and the bounds are null.
-- Computed on each query.
-- Public.
with questions as (
    select
        batch,
        arm,
        measure,
        hits,
        total,
        sum(hits) over arm_measure as all_hits,
        sum(total) over arm_measure as all_total
    from question_rates
    window arm_measure as (partition by batch, arm, measure)
),

pooled as (
    select
        batch,
        arm,
        measure,
        sum(hits)::bigint as hits,
        sum(total)::bigint as total,
        count(*) as questions,
        -- Questions of unequal size are worth fewer equal ones.
        pow(sum(total), 2) / sum(pow(total, 2)) as equal_questions,
        -- Each question pulls the pooled rate towards its own, so its residual is scaled back up by its share.
        sum(pow(hits - total * all_hits / all_total, 2) / nullif(all_total * (all_total - total), 0)) as variance
    from questions
    group by batch, arm, measure
),

effective as (
    select
        *,
        hits / total as rate,
        -- A small sample often lacks the rare question that goes wholly the other way, so a part of one is added.
        variance + 0.25 * (pow(rate, 2) + pow(1 - rate, 2)) / pow(equal_questions, 2) as cautious_variance,
        least(total, greatest(equal_questions, rate * (1 - rate) / cautious_variance)) as trials,
        if(questions > 1, greatest(round(equal_questions) - 1, 1), null)::bigint as freedom,
        -- The 97.5% quantile of t: exact up to 4 degrees of freedom, then by its series in 1 / freedom.
        coalesce(
            [12.7062, 4.3027, 3.1824, 2.7764][freedom],
            1.959964 + 2.372271 / freedom + 2.822499 / pow(freedom, 2)
            + 2.555850 / pow(freedom, 3) + 1.589534 / pow(freedom, 4)
        ) as t_quantile,
        pow(t_quantile, 2) / trials as pull
    from pooled
),

wilson as (
    select
        *,
        (rate + pull / 2) / (1 + pull) as centre,
        sqrt(pull * rate * (1 - rate) + pow(pull, 2) / 4) / (1 + pull) as half_width
    from effective
)

select
    batch,
    arm,
    measure,
    hits,
    total,
    questions,
    rate,
    round(abs(centre - half_width), 12) as low,
    round(centre + half_width, 12) as high
from wilson
order by batch, arm, measure
