-- One row per reason and set of arms in which checks applied to no run, so that each takes one line of output.
create temporary view gate_skipped_checks as
with never_applied as (
    select * from gate_checks
    -- A run that is not whole has no row in gate_checks, and can still have findings.
    anti join gate_findings using (arm, kind)
    qualify bool_and(result = 'not_applicable') over (partition by arm, kind)
),

by_kind as (
    select
        reason,
        kind,
        string_agg(distinct arm, ', ' order by arm) as arms,
        count(*) as runs
    from never_applied
    group by reason, kind
)

select
    reason,
    string_agg(kind, ', ' order by kind) as kind,
    arms,
    runs
from by_kind
group by reason, arms, runs
order by all;
