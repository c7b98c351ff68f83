-- One row per undeclared fact that a summary kept, states with no source, or dropped though the agent wanted it later.
select
    run_id,
    compaction,
    left(label, 200) as fact,
    left(value, 200) as value,
    if(missed, 'missed', verdict) as verdict,
    span_start,
    span_end
from found_facts
where list_contains(getvariable('runs'), run_id) and (missed or verdict in ('kept', 'unsourced'))
qualify row_number() over (partition by run_id, compaction order by found_facts.verdict = 'kept', span_start) <= 100
order by run_id, compaction, span_start
