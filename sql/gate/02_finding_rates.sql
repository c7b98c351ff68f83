-- One row per arm and kind of finding that the policy limits to a share of the arm's runs.
-- A run whose result is unknown may hide such a finding, so the limit excuses it only if it has room for it too.
create temporary table gate_finding_rates as
with limits as (
    select
        arm,
        control,
        severity,
        unnest(map_keys(max_finding_rate)) as kind,
        unnest(map_values(max_finding_rate)) as maximum
    from gate_rules
)

select
    limits.arm,
    limits.kind,
    limits.maximum,
    count(*) as runs,
    count(*) filter (where checks.result = 'failed') as raising,
    count(*) filter (where checks.result = 'unknown' and runs.status != 'unfinished') as unknown,
    raising / count(*) as rate,
    round(rate, 4) as rounded_rate,
    (raising + unknown) / count(*) <= limits.maximum as covers_unknown
from limits
inner join runs on limits.arm = runs.arm
inner join checks on runs.run_id = checks.run_id and limits.kind = checks.kind
where not list_contains(limits.control, limits.kind) and limits.severity[limits.kind] is distinct from 'allow'
group by limits.arm, limits.kind, limits.maximum
order by limits.arm, limits.kind;
