-- Which needed facts do written summaries drop most often?
select
    fact_verdicts.entity,
    fact_verdicts.qualifiers,
    count(*) filter (where fact_verdicts.verdict = 'dropped') as dropped,
    count(*) as judged
from fact_verdicts
inner join compactions using (run_id, compaction)
where compactions.outcome = 'written'
group by fact_verdicts.entity, fact_verdicts.qualifiers
having dropped > 0
order by dropped desc, fact_verdicts.entity asc
limit 20
