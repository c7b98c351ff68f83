-- One row per run and name of something that may bear on a prompt and that no adapter read, with its first call.
-- A request's field is harmless if the provider's count agrees with the traced prompt at every call that had it.
with of_calls as (
    select
        run_id,
        call,
        unnest(string_split(trace_calls.unread, ' ')) as name,
        stg_delivery.received between stg_delivery.least_sent and stg_delivery.most_sent as count_agrees
    from trace_calls
    left join stg_delivery using (run_id, call)
    where trace_calls.unread is not null and trace_calls.status = 'answered'
),

of_messages as (
    select
        run_id,
        stg_presence.first_call as call,
        unnest(string_split(trace_messages.unread, ' ')) as name
    from trace_messages
    inner join stg_presence using (run_id, message)
    where trace_messages.unread is not null
),

named as (
    from of_calls
    union all by name
    from of_messages
    union all by name
    select
        run_id,
        unnest(string_split(unread, ' ')) as name
    from trace_runs
)

select
    run_id,
    named.name,
    min(call) as call,
    bool_and(starts_with(named.name, 'field:') and named.count_agrees is true) as is_harmless
from named
left join stg_calls using (run_id, call)
where stg_calls.side is null
group by run_id, named.name
