-- One row if any run that declares no facts was compacted. Only `losses` says what that cost it.
create temporary view gate_unweighed_summaries as
select count(*) as runs
from gate_runs
inner join run_metrics using (run_id)
anti join trace_facts using (run_id)
where run_metrics.compactions > 0
having count(*) > 0;
