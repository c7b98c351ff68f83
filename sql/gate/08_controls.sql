-- One row per control arm and kind of finding that it must raise.
create temporary view gate_controls as
with controls as (
    select
        arm,
        runs,
        unnest(list_distinct(control)) as kind
    from gate_arms
    where runs > 0
)

select
    controls.arm,
    controls.kind,
    controls.runs,
    count(distinct gate_findings.run_id) as runs_raising
from controls
left join gate_findings on controls.arm = gate_findings.arm and controls.kind = gate_findings.kind
group by controls.arm, controls.kind, controls.runs
order by controls.arm, controls.kind;
