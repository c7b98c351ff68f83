-- Where did a summary state a wrong value, and in what words?
select
    run_id,
    compaction,
    fact_verdicts.entity,
    fact_verdicts.value as true_value,
    fact_verdicts.stated,
    compactions.summary[greatest(fact_verdicts.span_start - 40, 1):fact_verdicts.span_end + 20] as passage
from fact_verdicts
inner join compactions using (run_id, compaction)
where fact_verdicts.verdict = 'wrong'
order by run_id, compaction, fact_verdicts.span_start
