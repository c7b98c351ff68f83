-- One row per model call, with the conversation that the grouper gave it.
select
    trace_calls.* exclude (prompt_held, lane),
    stg_call_places.* exclude (run_id, call)
from trace_calls
inner join stg_call_places using (run_id, call)
