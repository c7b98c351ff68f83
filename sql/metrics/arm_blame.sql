-- One row per batch, arm and cause of a wrong answer.
-- Computed on each query.
-- Public.
select
    runs.batch,
    runs.arm,
    blame.cause,
    count(*) as wrong_answers
from blame
inner join runs using (run_id)
group by all
order by runs.batch asc, runs.arm asc, wrong_answers desc, blame.cause asc
