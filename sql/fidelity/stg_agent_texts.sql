-- One row per message that an agent was sent or handed, with the arguments of the call that fetched it.
-- The run's own summaries are left out, since they are what is judged.
with read_runs as (
    select run_id from trace_facts
    union
    select run_id from stg_compactions
),

appearances as (
    select
        run_id,
        message,
        first_call
    from stg_presence
    union all
    select
        run_id,
        message,
        call + 1 as first_call
    from tool_runs
),

first_seen as (
    select
        run_id,
        message,
        min(first_call) as first_call
    from appearances
    group by all
),

requested as (
    select
        run_id,
        unnest(json_transform(tool_calls, '[{"id": "VARCHAR", "args": "JSON"}]')) as request
    from stg_messages
    where tool_calls is not null
),

requests as (
    select
        run_id,
        tool_call_id,
        min(arguments) as arguments
    from (
        select
            run_id,
            request.id as tool_call_id,
            request.args::varchar as arguments
        from requested
        union all
        select
            run_id,
            tool_call_id,
            arguments::varchar as arguments
        from tool_runs
    ) as both_sources
    group by all
)

select
    run_id,
    message,
    stg_messages.role,
    first_seen.first_call,
    tool_call_id,
    coalesce(requests.arguments, '') as arguments,
    concat_ws(
        chr(10), stg_messages.text, array_to_string(stg_messages.tool_calls ->> '$[*].args', chr(10))
    ) as text
from stg_messages
inner join first_seen using (run_id, message)
anti join stg_compactions using (run_id, message)
left join requests using (run_id, tool_call_id)
where stg_messages.role != 'tools' and run_id in (select read_runs.run_id from read_runs)
