-- Why was each wrong answer wrong?
select
    runs.batch,
    runs.arm,
    runs.task,
    run_id,
    blame.cause,
    blame.evidence
from blame
inner join runs using (run_id)
order by runs.batch, runs.arm, runs.task
