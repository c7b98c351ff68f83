-- One row per arm and limit on fidelity. The rate is null when no fact was judged.
-- An arm that declares no fact is held to the found ones: dropped means missed, and wrong means unsourced.
-- An arm that never compacted is exempt if it says that it needs no summaries,
-- or if the limit is one for all arms and had something to measure in another.
-- A limit is undecided if it holds, but would not if every unknown verdict went against it.
create temporary view gate_limits as
with declaring as (
    select distinct runs.arm
    from trace_facts
    inner join runs using (run_id)
),

found as (
    select
        runs.arm,
        count_if(found_facts.missed) as missed,
        count(*) as found_count,
        count_if(found_facts.verdict = 'unsourced') as unsourced,
        -- A fact whose source can't be told may be an invented one, which leaves the rate unknown.
        if(count(*) = count(found_facts.verdict), count(*), 0) as traced_count
    from found_facts
    inner join runs using (run_id)
    group by runs.arm
),

arms as (
    select
        gate_arms.*,
        found.* exclude (arm),
        declaring.arm is not null as declares
    from gate_arms
    left join declaring using (arm)
    left join found using (arm)
    where gate_arms.runs > 0
),

limits as (
    select
        *,
        'max_dropped_rate' as kind,
        max_dropped_rate as maximum,
        if(declares, dropped, missed) as hits,
        if(declares, facts, coalesce(found_count, 0))::bigint as judged,
        if(declares, 'declared facts are dropped', 'found facts are dropped and then needed') as loss,
        if(declares, 'fact_verdicts where verdict = ''dropped''', 'found_facts where missed') as listing
    from arms
    union all
    select
        *,
        'max_wrong_rate' as kind,
        max_wrong_rate as maximum,
        if(declares, wrong, unsourced) as hits,
        if(declares, facts, coalesce(traced_count, 0))::bigint as judged,
        if(declares, 'declared facts are misstated', 'found facts are stated with no source') as loss,
        if(declares, 'fact_verdicts where verdict = ''wrong''', 'found_facts where verdict = ''unsourced''') as listing
    from arms
)

select
    arm,
    kind,
    loss,
    listing,
    hits::bigint as hits,
    judged,
    unknown,
    compactions,
    maximum,
    hits / nullif(judged, 0) as rate,
    round(rate, 4) as rounded_rate,
    coalesce(rate <= maximum and (hits + unknown) / nullif(judged, 0) > maximum, false) as undecided,
    compactions = 0 and (
        needs_summaries is false
        or (not list_contains(own_keys, kind) and max(judged) over (partition by kind) > 0)
    ) as exempt
from limits
where maximum is not null
order by arm, kind;
