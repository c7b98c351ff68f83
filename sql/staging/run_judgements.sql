-- What each kind in findings/ says of a run: every row that failed or is unknown, and one that passed.
-- Where a row names a `fix`, the remedies known for the call's provider and harness replace the kind's own.
-- A side call cannot fail a run. Beside a loop it may be the agent's own after all, so a failure there is a warning.
with stood_behind as (
    select stg_judgements.* replace (if(stg_calls.side is null, stg_judgements.severity, 'warning') as severity)
    from stg_judgements
    inner join trace_runs using (run_id)
    inner join finding_kinds using (kind)
    left join stg_calls using (run_id, call)
    where (stg_calls.side is null or (stg_calls.side = 'loop' and stg_judgements.result = 'failed'))
        -- A replay's summariser can fail a check on calls, but one that passes says nothing of the agent.
        and (
            trace_runs.source is distinct from 'replay'
            or finding_kinds.in_a_replay = 'judged'
            or (finding_kinds.in_a_replay = 'never passed' and stg_judgements.result != 'passed')
        )
),

known_remedies as (
    select
        run_id,
        call,
        fix,
        string_agg(remedies.text, ' ' order by remedies.applies_to is not distinct from stg_calls.harness) as remedy
    from stg_calls
    inner join remedies on remedies.applies_to in (stg_calls.provider, stg_calls.harness)
    semi join stood_behind using (run_id, call, fix)
    group by all
)

select
    run_id,
    stood_behind.kind,
    call,
    stood_behind.result,
    stood_behind.evidence,
    replace(
        coalesce(known_remedies.remedy, stood_behind.remedy), '{amount}', coalesce(stood_behind.amount::text, '')
    ) as remedy,
    stood_behind.stops_gate,
    stood_behind.severity
from stood_behind
left join known_remedies using (run_id, call, fix)
where stood_behind.result != 'passed'
union all
select distinct
    run_id,
    kind,
    null as call,
    result,
    null as evidence,
    null as remedy,
    null as stops_gate,
    null as severity
from stood_behind
where result = 'passed'
