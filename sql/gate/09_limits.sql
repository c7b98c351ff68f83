-- One row per arm and limit on fidelity. The rate is null when no fact was judged.
-- An arm that never compacted is exempt if it says that it needs no summaries,
-- or if the limit is one for all arms and had something to measure in another.
-- A limit is undecided if it holds, but would not if every unknown verdict went against it.
create temporary view gate_limits as
with limits as (
    select
        *,
        'max_dropped_rate' as kind,
        max_dropped_rate as maximum,
        dropped as hits,
        'declared facts are dropped' as loss,
        'fact_verdicts where verdict = ''dropped''' as listing
    from gate_arms
    union all
    select
        *,
        'max_wrong_rate' as kind,
        max_wrong_rate as maximum,
        wrong as hits,
        'declared facts are misstated' as loss,
        'fact_verdicts where verdict = ''wrong''' as listing
    from gate_arms
)

select
    arm,
    kind,
    loss,
    listing,
    hits::bigint as hits,
    facts::bigint as judged,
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
where maximum is not null and runs > 0
order by arm, kind;
