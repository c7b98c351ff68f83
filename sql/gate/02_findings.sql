-- One row per finding, with the severity that the policy gives it: error, warning, allow, or expected of a control.
create temporary table gate_findings as
select
    runs.arm,
    findings.run_id,
    findings.kind,
    findings.call,
    findings.evidence,
    finding_kinds.meaning,
    case
        when list_contains(gate_rules.control, findings.kind) then 'expected'
        else coalesce(gate_rules.severity[findings.kind], findings.severity)
    end as severity,
    findings.remedy
    || if(gate_rules.control = [], '', ' If this control is meant to raise it too, add it to "control".') as remedy
from findings
inner join runs on findings.run_id = runs.run_id
inner join gate_rules on runs.arm = gate_rules.arm
left join finding_kinds on findings.kind = finding_kinds.kind
order by runs.arm, findings.kind, runs.started_at, findings.run_id, findings.call;
