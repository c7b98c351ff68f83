-- One row per declared fact and file tool call that brought it back from a file the harness had written.
with file_reads as (
    select
        run_id,
        fact_id,
        stg_tool_uses.call,
        stg_tool_uses.name as tool,
        -- grep lists its matches under the path of each file.
        coalesce(
            case
                when starts_with(stg_messages.text, '/') or contains(stg_messages.text, chr(10) || '/')
                    then regexp_extract_all(split_part(stg_messages.text, trace_facts.value, 1), '(?m)^(/.*):$', 1)[-1]
            end,
            list_filter(stg_tool_uses.files, lambda path: contains(path, '/'))[-1]
        ) as file
    from stg_tool_uses
    inner join fact_sightings using (run_id, message)
    inner join trace_facts using (run_id, fact_id)
    inner join stg_messages using (run_id, message)
    where stg_tool_uses.role in ('reads', 'unknown')
)

select distinct
    run_id,
    fact_id,
    call,
    tool,
    file,
    regexp_extract(file, '/(conversation_history|large_tool_results)\b', 1) as folder
from file_reads
where folder != ''
