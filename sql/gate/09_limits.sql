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
        'dropped' as verdict
    from gate_arms
    union all
    select
        *,
        'max_wrong_rate' as kind,
        max_wrong_rate as maximum,
        wrong as hits,
        'wrong' as verdict
    from gate_arms
)

select
    arm,
    kind,
    verdict,
    if(verdict = 'wrong', 'misstated', verdict) as loss,
    hits::bigint as hits,
    facts::bigint as judged,
    unknown,
    compactions,
    maximum,
    hits / nullif(judged, 0) as rate,
    format('{:.4g}%', 100 * rate) as rate_in_words,
    format('{:.4g}%', 100 * maximum::double) as maximum_in_words,
    coalesce(rate <= maximum and (hits + unknown) / nullif(judged, 0) > maximum, false) as undecided,
    compactions = 0 and (
        needs_summaries is false
        or (not list_contains(own_keys, kind) and max(judged) over (partition by kind) > 0)
    ) as exempt
from limits
where maximum is not null and runs > 0
order by arm, kind;
