-- One row per batch, arm and measure with repeated questions: how far the same arm differs from itself.
-- Computed on each query.
with repeated as (
    select * from question_rates
    where repeats > 1
),

attempts as (
    select
        batch,
        arm,
        measure,
        sum(run_counts.hits) / sum(run_counts.total) as rate,
        count(*) as questions
    from run_counts
    semi join repeated using (batch, arm, measure, question)
    group by batch, arm, measure, run_counts.attempt
    -- A repeat that covers few of the questions would show their difficulty, not noise.
    qualify count(*) * 2 > max(count(*)) over (partition by batch, arm, measure)
),

ranges as (
    select
        batch,
        arm,
        measure,
        count(*) as repeats,
        min(rate) as lowest_rate,
        max(rate) as highest_rate
    from attempts
    group by batch, arm, measure
),

variation as (
    select
        batch,
        arm,
        measure,
        count(*) as questions,
        count(*) filter (where varied) as varied_questions
    from repeated
    group by batch, arm, measure
)

select
    variation.*,
    ranges.repeats,
    ranges.lowest_rate,
    ranges.highest_rate
from variation
inner join ranges using (batch, arm, measure)
