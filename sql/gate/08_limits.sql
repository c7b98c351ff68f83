-- One row per arm and limit on fidelity. The rate is null when no fact was judged.
-- An arm that never compacted is exempt if it says that it needs no summaries,
-- or if the limit is one for all arms and had something to measure in another.
create temporary view gate_limits as
with limits as (
    select
        *,
        unnest([
            { 'kind': 'max_dropped_rate', 'verdict': 'dropped', 'hits': dropped, 'maximum': max_dropped_rate },
            { 'kind': 'max_wrong_rate', 'verdict': 'wrong', 'hits': wrong, 'maximum': max_wrong_rate }
        ], recursive := true)
    from gate_arms
    where runs > 0
)

select
    arm,
    kind,
    verdict,
    hits,
    facts,
    compactions,
    maximum,
    hits / nullif(facts, 0) as rate,
    round(rate, 4) as rounded_rate,
    compactions = 0 and (
        needs_summaries is false
        or (not list_contains(own_keys, kind) and max(facts) over (partition by kind) > 0)
    ) as exempt
from limits
where maximum is not null
order by arm, kind;
