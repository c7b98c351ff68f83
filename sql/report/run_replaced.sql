-- One row per message that a compaction replaced, up to 200 each, those that hold a needed fact first.
with held as (
    select
        run_id,
        message,
        list(fact_id order by fact_id) as fact_ids
    from fact_sightings
    where list_contains(getvariable('runs'), run_id)
    group by run_id, message
),

texts as (
    select
        run_id,
        message,
        nullif(concat_ws(chr(10), nullif(text, ''), tool_calls), '') as body
    from messages
    where list_contains(getvariable('runs'), run_id)
)

select
    run_id,
    departures.compaction,
    departures.role,
    left(texts.body, if(held.fact_ids is null, 600, 2000)) as text,
    length(texts.body) as characters,
    coalesce(held.fact_ids, []) as fact_ids
from departures
inner join texts using (run_id, message)
left join held using (run_id, message)
where departures.compaction is not null
qualify row_number() over (
        partition by run_id, departures.compaction order by held.fact_ids is null, departures.position
    ) <= 200
order by run_id, departures.compaction, departures.position
