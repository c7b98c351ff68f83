-- One row per limit on fidelity and fact that counts against it, or would if its verdict were known.
-- A limit with no such fact has one row, so that it is seen to pass.
create temporary view gate_limit_facts as
with facts as (
    select
        runs.arm,
        run_id,
        compactions.call,
        fact_verdicts.fact_id,
        fact_verdicts.verdict,
        fact_verdicts.stated,
        concat_ws(
            ' ', fact_verdicts.entity, nullif(array_to_string(fact_verdicts.qualifiers, ' '), ''),
            '=', fact_verdicts.value
        ) as fact
    from fact_verdicts
    inner join compactions using (run_id, compaction)
    inner join runs using (run_id)
    where compactions.outcome in ('written', 'unknown')
)

select
    limits.*,
    facts.run_id,
    facts.call,
    case facts.verdict
        when 'dropped' then format('The summary dropped {}.', facts.fact)
        when 'wrong' then format('The summary has "{}" for {}.', facts.stated, facts.fact)
        when 'unknown' then format('It is not known whether the summary kept {}.', facts.fact)
    end as evidence
from gate_limits as limits
left join facts on limits.arm = facts.arm and facts.verdict = if(limits.undecided, 'unknown', limits.verdict)
order by limits.arm, limits.kind, facts.run_id, facts.call, facts.fact_id;
