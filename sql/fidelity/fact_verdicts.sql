-- One row per compaction and declared fact that it, or an earlier one, took out of the prompt.
-- `stated` is the deciding value as the summary has it: characters `span_start` up to `span_end`, counted from 0.
-- Where a second reader settled what the rules could not, `reader` names it and `stated` is the passage it relied on.
-- Empty without: stg_ruled_facts.
-- Public.
with reviewed as (
    select
        ruled.run_id,
        ruled.compaction,
        ruled.fact_id,
        coalesce(opinions.verdict, ruled.verdict) as verdict,
        coalesce(opinions.reader, 'rules') as reader,
        if(opinions.reader is null, ruled.stated, opinions.stated) as stated,
        nullif(strpos(ruled.summary, opinions.stated), 0) - 1 as quoted_at,
        if(opinions.reader is null, ruled.span_start, quoted_at) as span_start,
        if(opinions.reader is null, ruled.span_end, quoted_at + length(opinions.stated)) as span_end
    from stg_ruled_facts as ruled
    left join opinions using (question)
)

select
    run_id,
    reviewed.compaction,
    fact_id,
    trace_facts.entity,
    trace_facts.qualifiers,
    trace_facts.value,
    reviewed.verdict,
    reviewed.stated,
    reviewed.span_start,
    reviewed.span_end,
    reviewed.reader
from reviewed
inner join trace_facts using (run_id, fact_id)
order by run_id, reviewed.compaction, fact_id
