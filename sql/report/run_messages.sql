-- One row per distinct message. Its tool requests follow its text, without the escapes that would defeat a search.
with chosen as (
    select
        *,
        list_transform(try_cast(tool_calls as json[]), lambda request: concat(
            '→ ', request ->> 'name', '(',
            coalesce(
                array_to_string(list_transform(
                    map_entries(try_cast(request -> 'args' as map (varchar, varchar))),
                    lambda argument: concat(argument.key, '=', argument.value)
                ), ', '),
                request ->> 'args'
            ),
            ')'
        )) as request_lines
    from trace_messages
    where list_contains(getvariable('runs'), run_id)
),

requests as (
    select
        run_id,
        unnest(tool_calls ->> '$[*].id') as tool_call_id,
        unnest(tool_calls ->> '$[*].name') as tool
    from chosen
),

tools as (
    select
        run_id,
        tool_call_id,
        min(tool) as tool
    from requests
    group by run_id, tool_call_id
)

select
    run_id,
    chosen.message,
    chosen.role,
    tools.tool,
    if(
        len(chosen.request_lines) > 0,
        concat_ws(chr(10), nullif(chosen.text, ''), array_to_string(chosen.request_lines, chr(10))),
        chosen.text
    ) as text,
    chosen.tokens,
    nullif(length(chosen.reasoning), 0) as thinking,
    nullif(chosen.attachments, 0) as attachments,
    nullif(chosen.is_redacted, false) as is_redacted,
    nullif(chosen.is_summary, false) as is_summary
from chosen
left join tools using (run_id, tool_call_id)
order by run_id, chosen.message
