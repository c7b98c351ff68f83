-- One row per kind of finding and run. A missing check is an unknown one.
-- A run that is not whole, or had no call answered, is held up by the rules on runs, and is left out here.
create temporary table gate_checks as
with unaccepted as (
    select distinct run_id
    from unread_inputs
    inner join gate_runs using (run_id)
    inner join gate_rules using (arm)
    where not (unread_inputs.is_harmless or list_contains(gate_rules.allow_unread, unread_inputs.name))
),

unknowns as (
    select
        run_id,
        kind,
        -- Nearly every summary leaves such a question, so together they get one note.
        bool_and(remedy is not distinct from 'name_a_reader') as is_for_a_reader,
        bool_and(remedy is not distinct from 'kept_by_the_agent') as is_unknowable
    from run_judgements
    where result = 'unknown'
    group by all
)

select
    gate_runs.arm,
    gate_runs.run_id,
    finding_kinds.kind,
    coalesce(checks.result, 'unknown') as result,
    coalesce(checks.reason, 'the trace gives no way to tell') as reason,
    case
        when list_contains(gate_rules.allow_unknown, finding_kinds.kind) then 'waived'
        when gate_rules.severity[finding_kinds.kind] = 'allow' then 'waived'
        when finding_kinds.kind = 'input_unread' and unaccepted.run_id is null then 'waived'
        when rates.covers_unknown then 'wanted'
        when coalesce(checks.stops_gate, true) then 'required'
        when unknowns.is_for_a_reader then 'open'
        else 'wanted'
    end as answer,
    format('accept that with allow_unknown = ["{}"] in the policy.', finding_kinds.kind) as waiver,
    if(
        unknowns.is_unknowable,
        'The agent keeps this to itself, so nothing can settle it. To pass, ' || waiver,
        'The trace can''t tell, and unknown is not a pass.'
    ) as cause,
    if(
        unknowns.is_unknowable or answer != 'required', null,
        'Do as the line above says. Only if no trace can tell, ' || waiver
    ) as remedy
from gate_runs
cross join finding_kinds
inner join gate_rules on gate_runs.arm = gate_rules.arm
left join gate_finding_rates as rates on gate_runs.arm = rates.arm and finding_kinds.kind = rates.kind
left join checks on gate_runs.run_id = checks.run_id and finding_kinds.kind = checks.kind
left join unaccepted on gate_runs.run_id = unaccepted.run_id
left join unknowns on gate_runs.run_id = unknowns.run_id and finding_kinds.kind = unknowns.kind
where gate_runs.answered_calls > 0 and gate_runs.status != 'unfinished' and gate_runs.incomplete is null
order by gate_runs.arm, finding_kinds.kind, gate_runs.run_id;
