-- One row per finding.
-- Computed on each query.
-- Public.
select
    judgements.run_id,
    kind,
    coalesce(judgements.severity, finding_kinds.severity) as severity,
    judgements.call,
    judgements.evidence,
    judgements.remedy
from judgements
inner join finding_kinds using (kind)
where judgements.result = 'failed'
order by judgements.run_id, judgements.call, kind
