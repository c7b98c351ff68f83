-- One row per compaction and declared fact that its summary states, or may state, with the deciding statement.
-- The verdict is `unknown` where prose has a value that may be the fact's, and that no other fact accounts for.
-- Empty without: stg_statements.
with statements as (
    select
        stg_statements.*,
        trace_facts.entity,
        trace_facts.value as true_value,
        trace_facts.number as true_number,
        -- The slack keeps a value that is exactly at a limit from falling on either side by chance.
        abs(trace_facts.number) * 1e-12 as slack,
        abs(trace_facts.number) * coalesce(trace_facts.tolerance, 0) as allowed,
        abs(trace_facts.number) / 100 as one_per_cent
    from stg_statements
    inner join trace_facts using (run_id, fact_id)
),

-- The lookup may give more digits than were declared, and a summary may copy them.
copied as (
    select (run_id, statements.compaction, fact_id, statements.span_start) as place
    from statements
    inner join fact_sightings using (run_id, fact_id)
    inner join stg_messages using (run_id, message)
    where statements.number != statements.true_number
        and round(statements.number, length(regexp_extract(statements.true_value, '\.(\d*[1-9])', 1))::int)
        = statements.true_number
        and contains(stg_messages.text, statements.stated)
),

compared as (
    select
        *,
        case
            when role = 'doubtful' then false
            when true_number is null
                then
                    regexp_replace(lower(strip_accents(stated)), '\s|^v(\d)', '\1', 'g')
                    = regexp_replace(lower(strip_accents(true_value)), '\s|^v(\d)', '\1', 'g')
            when role = 'aside'
                then list_min([abs(number * x - true_number) for x in scales]) <= slack
            else
                list_min([abs(number * x - true_number) - greatest(allowed, abs(step * x) / 2) for x in scales])
                <= slack
                -- In a unit that was not declared, too few digits are no evidence.
                or coalesce(list_min([
                    abs(number * x - true_number) - greatest(allowed, least(one_per_cent, abs(step * x) / 2))
                    for x in conversions
                ]) <= slack, false)
                or (run_id, compaction, fact_id, span_start) in (select copied.place from copied)
        end as agrees
    from statements
),

-- A summary shows what it calls the facts by the values that it gets right. A value under another name, such as
-- "population" beside "emissions", is about something else.
in_context as (
    select
        *,
        bool_or(agrees) over (partition by run_id, compaction) as summary_agrees,
        bool_or(agrees) over (partition by run_id, compaction, fact_id) as fact_agrees,
        bool_or(agrees) over (partition by run_id, compaction, measure) as measure_agrees,
        min(entity) over (partition by run_id, compaction, measure)
        != max(entity) over (partition by run_id, compaction, measure) as measure_recurs
    from compared
),

judged as (
    select
        *,
        case
            when agrees or role in ('possible', 'aside', 'doubtful') or (role != 'firm' and fact_agrees) then false
            when measure is null or measure_agrees then true
            when role = 'loose' then false
            else not (summary_agrees and (fact_agrees or measure_recurs or measure_is_known))
        end as misstates
    from in_context
),

accounted as (
    select
        *,
        max(span_end) filter (where (agrees and role != 'aside') or misstates) over (
            partition by run_id, compaction order by span_start
        ) > span_start as is_accounted_for
    from judged
)

select
    run_id,
    compaction,
    fact_id,
    stated,
    span_start,
    span_end,
    case when misstates then 'wrong' when agrees then 'kept' else 'unknown' end as verdict
from accounted
where agrees or misstates or (is_doubtful and is_accounted_for is not true)
window
    deciding_first as (
        partition by run_id, compaction, fact_id
        order by misstates desc, agrees desc, role = 'firm' desc, span_start asc
    )
qualify row_number() over deciding_first = 1
