-- One row per batch, arm, measure and question, over all of the question's repeats.
-- Computed on each query.
-- Public.
select
    batch,
    arm,
    measure,
    question,
    any_value(difficulty) as difficulty,
    sum(hits)::bigint as hits,
    sum(total)::bigint as total,
    sum(hits) / sum(total) as rate,
    count(*) as repeats,
    max(hits / total) > min(hits / total) as varied,
    coalesce(bool_or(compacted), false) as compacted
from run_counts
group by batch, arm, measure, question
