-- One row for each of the ten runs that lost most, with its worst loss. Every arm has its turn before any has a second.
with causes as (
    select
        run_id,
        kind,
        call,
        evidence,
        kind || evidence as place,
        if(severity = 'error', 1, 5) as weight
    from ruled_findings
    where severity != 'allowed'
    union all
    select
        run_id,
        'lost ' || losses.kind as kind,
        compactions.call,
        losses.text as evidence,
        format('{:09}', losses.rank) as place,
        if(losses.kind = 'value', 4, 2) as weight
    from losses
    inner join compactions using (run_id, compaction)
    union all
    select
        run_id,
        if(fact_verdicts.verdict = 'wrong', 'misstated fact', 'dropped fact') as kind,
        compactions.call,
        concat_ws(' ', entity, nullif(array_to_string(qualifiers, ' '), '')) || ': ' || value as evidence,
        format('{:09}', fact_verdicts.fact_id) as place,
        3 as weight
    from fact_verdicts
    inner join compactions using (run_id, compaction)
    where fact_verdicts.verdict in ('wrong', 'dropped')
),

tallied as (
    select
        run_id,
        arg_min({ 'kind': kind, 'call': call, 'evidence': evidence }, (weight, call, place)) as worst,
        count(distinct kind) filter (where weight = 1) as errors,
        count(*) filter (where weight in (2, 4)) as losses,
        count(distinct evidence) filter (where weight = 3) as facts_lost
    from causes
    group by run_id
)

select
    run_id,
    runs.arm,
    errors,
    losses,
    facts_lost,
    worst['kind'] as kind,
    worst['call'] as call,
    worst['evidence'] as evidence
from tallied
inner join runs using (run_id)
where runs.batch = getvariable('batch')
order by
    row_number() over (partition by runs.arm order by errors desc, losses desc, facts_lost desc, run_id asc),
    errors desc, losses desc, facts_lost desc, run_id asc
limit 10
