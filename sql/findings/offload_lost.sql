-- One row per stub that names a file, and one per failed read of such a file: can the content be read back?
-- severity: error
-- meaning: An offloaded result cannot be read back.
-- not applicable: nothing was offloaded
with stubs as (
    select
        run_id,
        stg_presence.conversation,
        message,
        stg_presence.first_call as call,
        stg_messages.offload_path as path,
        -- The preview of the file shows another stub for the same file.
        regexp_matches(stg_messages.text, '(?is)too large.*too large[^\n]*' || regexp_escape(path)) as holds_a_stub
    from stg_presence
    inner join stg_messages using (run_id, message)
    where stg_messages.offload_path is not null and stg_presence.stay = 1
        -- A tool that only reports saving something has held nothing back.
        and (
            regexp_matches(stg_messages.text, '(?i)too (?:large|long|big)|offloaded|truncated|omitted|preview')
            or exists (
                select 1 from departures
                where departures.run_id = stg_presence.run_id and departures.successor = stg_presence.message
            )
        )
),

overwritten as (
    select
        run_id,
        departures.offload_path as path,
        max(departures.call) as call
    from departures
    inner join stg_messages using (run_id, message)
    where contains(departures.offload_path, '/large_tool_results/')
        and ends_with(departures.offload_path, '/' || stg_messages.tool_call_id)
        and stg_messages.offload_path is null
    group by all
    having count(distinct stg_messages.text) > 1
),

readers as (
    select
        run_id,
        stg_presence.conversation,
        bool_or(regexp_matches(
            stg_messages.text, '(?i)"name":"[^"]*(?:read|grep|cat|open|view|file|exec|shell|bash|search|fetch|task)'
        )) as can_read
    from stg_presence
    inner join stg_messages using (run_id, message)
    where stg_messages.role = 'tools'
    group by all
),

saved_files as (
    select
        run_id,
        path,
        min(call) as call
    from (
        select
            run_id,
            path,
            call
        from stubs
        union all
        select
            run_id,
            regexp_extract(left(stg_messages.text, 400), 'history has been saved to (\S+)', 1) as path,
            stg_compactions.call
        from stg_compactions
        inner join stg_messages using (run_id, message)
    ) as named_files
    where path != ''
    group by all
),

reads as (
    select
        run_id,
        tool_runs.call,
        coalesce(tool_runs.arguments ->> '$.file_path', tool_runs.arguments ->> '$.path') as path,
        coalesce(tool_runs.error, left(stg_messages.text, 200)) as outcome,
        tool_runs.error is not null or stg_messages.is_error or is_error_text(outcome) as is_error
    from tool_runs
    left join stg_messages using (run_id, message)
    where regexp_matches(tool_runs.name, '(?i)read|view|open|cat')
),

faults as (
    select
        run_id,
        stubs.call,
        case
            when stubs.holds_a_stub then path || ' was overwritten by its own stub, so the result is gone.'
            when overwritten.call is not null then 'Two different results were saved to ' || path || '.'
            when not readers.can_read then 'A result was moved to ' || path || ', and the agent has no tool to read it.'
        end as evidence,
        case
            when stubs.holds_a_stub
                then 'Summarise earlier, so that overflow recovery never runs on a result that is already offloaded.'
            when overwritten.call is not null then 'Have the model or its server give every tool call an id of its own.'
            when not readers.can_read then 'Give the agent read_file.'
        end as remedy
    from stubs
    left join overwritten using (run_id, path, call)
    left join readers using (run_id, conversation)
    union all
    select
        run_id,
        reads.call,
        'Reading ' || path || ' gave "' || reads.outcome || '".' as evidence,
        'Give the offloading middleware and the file tools the same backend, and keep its files for the thread.'
            as remedy
    from reads
    inner join saved_files using (run_id, path)
    where reads.call >= saved_files.call
        and (
            -- Asking for lines past the end is the model's slip, not a lost file.
            reads.is_error and not regexp_matches(reads.outcome, '(?i)offset|limit|validation|argument')
            or regexp_matches(
                reads.outcome, '(?i)^\W*(?:\d+\s+)?(?:system reminder: file exists but has empty|file not found)'
            )
            or trim(reads.outcome) = ''
        )
    union all
    select
        run_id,
        tool_runs.call,
        'The agent wrote over ' || stubs.path || ', so the result is gone.' as evidence,
        'Deny the agent writes to the folder of offloaded results.' as remedy
    from tool_runs
    inner join stg_messages using (run_id, message)
    inner join stubs using (run_id)
    where tool_runs.name = 'write_file'
        and (tool_runs.arguments ->> '$.file_path') = stubs.path
        and tool_runs.call >= stubs.call
        and not (stg_messages.is_error or regexp_matches(stg_messages.text, '(?i)^\W*(?:error|cannot)'))
)

select
    run_id,
    call,
    if(evidence is null, 'passed', 'failed') as result,
    evidence,
    remedy
from faults
