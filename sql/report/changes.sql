-- One row per batch and change of model or library version since an arm's batch before.
with parts as (
    select
        batch,
        arm,
        list_position(getvariable('batches'), batch) as place,
        unnest(list_append(
            map_entries(coalesce(try_cast(versions::json as map (varchar, varchar)), map())),
            { 'key': 'model', 'value': model }
        )) as entry
    from runs
    where place is not null
),

nights as (
    select
        batch,
        arm,
        place,
        entry.key as part,
        string_agg(distinct entry.value, ', ' order by entry.value) as after_it
    from parts
    where entry.value is not null
    group by batch, arm, place, entry.key
),

compared as (
    select
        *,
        lag(after_it) over (partition by arm, part order by place, batch) as before_it
    from nights
)

select
    batch,
    part,
    before_it,
    after_it,
    list(arm order by arm) as arms
from compared
where before_it != after_it
group by batch, place, part, before_it, after_it
order by place, batch, part
