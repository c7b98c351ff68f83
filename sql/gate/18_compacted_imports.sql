-- One row if any imported run was compacted. Such a run declares no facts, so only `losses` says what that cost it.
create temporary view gate_compacted_imports as
select count(*) as runs
from runs
inner join run_metrics using (run_id)
where runs.source not in ('record', 'replay') and run_metrics.compactions > 0
having count(*) > 0;
