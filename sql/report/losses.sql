-- One row for each of the first 30 things that compactions lost and that mattered. Each compaction's worst comes first.
select
    run_id,
    compactions.call,
    losses.kind,
    losses.rank,
    losses.text,
    losses.evidence,
    losses.remedy,
    count(*) over () as total
from losses
inner join compactions using (run_id, compaction)
inner join runs using (run_id)
where runs.batch = getvariable('batch')
order by losses.kind = 'value', losses.rank, run_id, compactions.call
limit 30
