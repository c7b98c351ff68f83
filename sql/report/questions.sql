-- One row per arm, measure and question. `rotwatch compare` pairs these by question and tests the differences.
select
    arm,
    measure,
    question,
    rate
from question_rates
where batch = getvariable('batch')
order by measure, question, arm
