-- One row per thing that a compaction lost and that mattered, worst first.
select * from losses
where list_contains(getvariable('runs'), run_id)
order by run_id, rank, compaction
