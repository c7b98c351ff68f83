-- The judgements that a run can stand behind. A replay did not run the agent, so it keeps only those on its summaries.
-- Its summariser can fail `overflow`, but a summariser that fits does not show that the agent would have.
select stg_judgements.*
from stg_judgements
inner join trace_runs using (run_id)
where trace_runs.source is distinct from 'replay'
    or stg_judgements.kind in ('summary_fallback', 'summary_unusable', 'summary_blind', 'task_lost')
    or (stg_judgements.kind = 'overflow' and stg_judgements.result != 'passed')
