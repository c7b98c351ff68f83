-- One row per distinct message. A tool's result has that tool's name.
with chosen as (
    select * from trace_messages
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
    chosen.text,
    chosen.tool_calls,
    chosen.tokens,
    if(chosen.text is null or chosen.is_redacted, chosen.chars, null) as unseen_characters,
    nullif(length(chosen.reasoning), 0) as thinking,
    nullif(chosen.attachments, 0) as attachments,
    nullif(chosen.is_redacted, false) as is_redacted,
    nullif(chosen.is_summary, false) as is_summary
from chosen
left join tools using (run_id, tool_call_id)
order by run_id, chosen.message
