-- One row per finding, with the severity that the policy gives it: error, warning, allow, expected of a control,
-- or tolerated while its kind is within max_finding_rate.
create temporary table gate_findings as
select
    runs.arm,
    findings.run_id,
    findings.kind,
    findings.call,
    findings.evidence,
    finding_kinds.meaning,
    coalesce(gate_rules.severity[findings.kind], findings.severity) as ruled_severity,
    case
        when list_contains(gate_rules.control, findings.kind) then 'expected'
        when rates.rate > rates.maximum then 'error'
        when rates.rate <= rates.maximum then 'tolerated'
        else ruled_severity
    end as severity,
    case
        when ruled_severity = 'error' and gate_rules.control != []
            then findings.remedy || ' If this control is meant to raise it too, add it to "control".'
        else findings.remedy
    end as remedy
from findings
inner join runs on findings.run_id = runs.run_id
inner join gate_rules on runs.arm = gate_rules.arm
left join gate_finding_rates as rates on runs.arm = rates.arm and findings.kind = rates.kind
left join finding_kinds on findings.kind = finding_kinds.kind
order by runs.arm, findings.kind, runs.started_at, findings.run_id, findings.call;
