-- One row, for the batch. Its age is the time since its last run.
create temporary table gate_batch as
select
    count(*) as runs,
    coalesce(bool_and(source is not distinct from 'replay'), false) as only_replays,
    coalesce(bool_or(model = 'reference'), false) as reference_model,
    (epoch(now()) - epoch(max(coalesce(ended_at, started_at)))) / 3600 as age_hours,
    round(age_hours, 1) as rounded_age_hours,
    (getvariable('gate') ->> 'max_age_seconds')::double / 3600 as max_age_hours,
    max_age_hours is not null as has_max_age,
    getvariable('gate') ->> 'baseline' as baseline,
    baseline is not null as has_baseline,
    (select count(gate_changes.p_value) from gate_changes) as baseline_tests
from runs
-- A replay must not make an old batch look fresh.
where source is distinct from 'replay' or (select bool_and(others.source = 'replay') from runs as others);
