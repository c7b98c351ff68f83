-- What does compaction cost each arm, in US dollars? `unpriced` counts the compactions that the sums lack.
select
    runs.batch,
    runs.arm,
    count(*) as compactions,
    count(*) - count(cost) as unpriced,
    count_if(is_estimate) as estimated,
    round(sum(cost), 4) as cost,
    round(sum(summarizer_cost), 4) as summarizer,
    round(sum(cache_cost), 4) as cache_written_again,
    round(sum(lookup_cost), 4) as lookups_repeated
from compaction_costs
inner join runs using (run_id)
group by all
order by cost desc nulls last, runs.batch asc, runs.arm asc
