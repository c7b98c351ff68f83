-- What each kind in findings/ says of a run, the kinds that look across runs included, with its remedy in words.
-- Where a row names a `fix`, the remedies known for the call's provider and harness replace the kind's own.
-- Computed on each query.
with keyed as (
    from run_judgements
    union all by name
    from judgements_across_runs
)

select
    keyed.run_id,
    keyed.kind,
    keyed.call,
    keyed.result,
    keyed.evidence,
    replace(
        coalesce(nullif(concat_ws(' ', for_provider.text, for_harness.text), ''), own.text),
        '{amount}',
        coalesce(keyed.amount::text, '')
    ) as remedy,
    keyed.stops_gate,
    keyed.severity
from keyed
left join kind_remedies as own on keyed.kind = own.kind and keyed.remedy = own.remedy
left join known_remedies as for_provider on keyed.fix = for_provider.fix and keyed.provider = for_provider.applies_to
left join known_remedies as for_harness
    on keyed.fix = for_harness.fix and nullif(keyed.harness, keyed.provider) = for_harness.applies_to
