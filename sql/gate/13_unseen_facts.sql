-- One row per finished run with a written summary and declared facts: how many of those no lookup was seen to hold.
-- Such a fact gets no verdict, so a name or a unit that differs from the tool's would otherwise improve the rates.
-- For a wrong answer, `blame` already says so.
create temporary view gate_unseen_facts as
with sighted as (
    select distinct
        run_id,
        fact_id
    from fact_sightings
)

select
    run_metrics.arm,
    run_id,
    run_metrics.task,
    count(*) as facts,
    count(*) filter (where sighted.fact_id is null) as unseen,
    arg_min(concat_ws(' ', trace_facts.entity, array_to_string(trace_facts.qualifiers, ' ')), fact_id)
    filter (where sighted.fact_id is null) as example
from trace_facts
inner join run_metrics using (run_id)
left join sighted using (run_id, fact_id)
where run_metrics.summaries_written > 0 and run_metrics.status = 'finished' and run_metrics.correct is not false
group by all
order by all;
