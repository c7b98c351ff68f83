-- One row per finding.
select
    stg_observed_judgements.run_id,
    kind,
    finding_kinds.severity,
    stg_observed_judgements.call,
    stg_observed_judgements.evidence,
    stg_observed_judgements.remedy
from stg_observed_judgements
inner join finding_kinds using (kind)
where stg_observed_judgements.result = 'failed'
order by stg_observed_judgements.run_id, stg_observed_judgements.call, kind
