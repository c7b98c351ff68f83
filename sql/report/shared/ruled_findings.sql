-- One row per finding, with the severity that the policy gives it. Each of the severities is an arm, a kind and that.
with policy as (select unnest(getvariable('severities')::text[][]) as rule)

select
    findings.* replace (coalesce(policy.rule[3], findings.severity) as severity),
    runs.arm
from findings
inner join runs using (run_id)
left join policy on runs.arm = policy.rule[1] and findings.kind = policy.rule[2]
