-- One row per finding.
select
    stg_judgements.run_id,
    kind,
    finding_kinds.severity,
    stg_judgements.call,
    stg_judgements.evidence,
    stg_judgements.remedy
from stg_judgements
inner join finding_kinds using (kind)
where stg_judgements.result = 'failed'
order by stg_judgements.run_id, stg_judgements.call, kind
