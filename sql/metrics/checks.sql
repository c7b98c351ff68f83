-- One row per run and kind of finding. A run passes only if its trace is whole and nothing in it is unknown.
-- `stops_gate` marks an unknown result that keeps the batch from passing. Other unknown results only warn.
-- Computed on each query.
-- Public.
with worst as (
    select
        run_id,
        kind,
        result,
        stops_gate,
        concat_ws(' ', 'Call ' || call || ':', evidence, if(result = 'unknown', remedy, null)) as reason
    from judgements
    qualify row_number() over (
            partition by run_id, kind
            order by list_position(['failed', 'unknown', 'passed'], result), stops_gate is not true, call, evidence
        ) = 1
)

select
    run_gaps.run_id,
    finding_kinds.kind,
    case
        when worst.result = 'failed' then 'failed'
        when run_gaps.gap is not null then 'unknown'
        else coalesce(worst.result, 'not_applicable')
    end as result,
    case
        when worst.result in ('failed', 'unknown') then worst.reason
        when run_gaps.gap is not null then run_gaps.gap
        when worst.result is null and run_gaps.is_replay and finding_kinds.in_a_replay != 'judged'
            then 'a replay does not run the agent'
        when worst.result is null then finding_kinds.not_applicable
    end as reason,
    coalesce(worst.result, '') != 'failed'
    and coalesce(run_gaps.gap is not null or (worst.result = 'unknown' and worst.stops_gate), false) as stops_gate
from run_gaps
cross join finding_kinds
left join worst on run_gaps.run_id = worst.run_id and finding_kinds.kind = worst.kind
order by run_gaps.run_id, finding_kinds.kind
