-- One row per declared fact and message that holds its value verbatim.
select
    run_id,
    trace_facts.fact_id,
    stg_messages.message
from trace_facts
inner join stg_messages using (run_id)
where contains(stg_messages.text, trace_facts.value) and not stg_messages.is_summary
