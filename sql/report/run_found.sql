-- One row per undeclared fact that a summary kept, states with no source, or dropped though the agent wanted it later.
-- A compaction gives at most 100, the kept ones last, out of total.
select
    run_id,
    compaction,
    label as fact,
    value,
    if(missed, 'missed', verdict) as verdict,
    message,
    span_start,
    span_end,
    count(*) over (partition by run_id, compaction) as total
from found_facts
where list_contains(getvariable('runs'), run_id) and (missed or found_facts.verdict in ('kept', 'unsourced'))
qualify row_number() over (
        partition by run_id, compaction order by found_facts.verdict = 'kept', span_start, value
    ) <= 100
order by run_id, compaction, span_start, value
