-- One row per arm and difficulty, and one per arm over all levels. Only finished, scored runs count.
with counts as (
    select
        arm,
        difficulty,
        grouping(difficulty) = 1 as all_levels,
        sum(hits)::bigint as correct,
        sum(total)::bigint as scored
    from question_rates
    where batch = getvariable('batch') and measure = 'correct'
    group by grouping sets ((arm), (arm, difficulty))
)

select
    *,
    correct / scored as correct_rate
from counts
where all_levels or difficulty is not null
order by
    all_levels,
    regexp_replace(difficulty, '\d+', ''),
    try_cast(regexp_extract(difficulty, '\d+') as double),
    difficulty,
    arm
