-- What each kind in findings/ says of a run: every row that failed or is unknown, and one that passed.
-- `remedy` and `fix` are keys, which `judgements` puts into words.
-- A side call cannot fail a run. Beside a loop it may be the agent's own after all, so a failure there is a warning.
with stood_behind as (
    select
        stg_judgements.* replace (if(stg_calls.side is null, stg_judgements.severity, 'warning') as severity),
        stg_calls.provider,
        stg_calls.harness
    from stg_judgements
    inner join trace_runs using (run_id)
    left join stg_calls using (run_id, call)
    where (stg_calls.side is null or (stg_calls.side = 'loop' and stg_judgements.result = 'failed'))
        -- A replay's summariser can fail a check on calls, but one that passes says nothing of the agent.
        and (
            trace_runs.source is distinct from 'replay'
            or stg_judgements.in_a_replay = 'judged'
            or (stg_judgements.in_a_replay = 'never passed' and stg_judgements.result != 'passed')
        )
)

select * exclude (in_a_replay)
from stood_behind
where result != 'passed'
union all by name
select distinct
    run_id,
    kind,
    result
from stood_behind
where result = 'passed'
