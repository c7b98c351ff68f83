-- One row per compaction and needed fact that it is held to. The span is the deciding value in the summary.
select
    run_id,
    compaction,
    fact_id,
    concat_ws(' ', entity, nullif(array_to_string(qualifiers, ' '), '')) as fact,
    value,
    verdict,
    stated,
    span_start,
    span_end
from fact_verdicts
where list_contains(getvariable('runs'), run_id)
order by run_id, compaction, fact_id
