-- One row per stub that names a file, and one per failed read of such a file: can the content be read back?
-- It can't if the read fails, the file was overwritten, or the agent has no tool that reads files. A tool that says
-- "unchanged, see above" of a result that has left the prompt fails too.
-- severity: error
-- meaning: An offloaded result cannot be read back.
-- not applicable: nothing was offloaded
-- remedy summarise_earlier: Summarise earlier, so that overflow recovery never runs on a result that is already
--     offloaded.
-- remedy use_distinct_ids: Have the model or its server give every tool call an id of its own.
-- remedy offer_a_file_reader: Give the agent a tool that reads files.
-- remedy name_the_file_reader: Give the agent a tool whose name says that it reads files.
-- remedy share_offload_storage: Save offloaded results where the agent's tools read, and keep them for the whole
--     conversation.
-- remedy deny_writes: Deny the agent writes to the folder of offloaded results.
-- remedy keep_what_is_stored: Keep each stored result for as long as the prompt refers to it.
-- remedy send_it_again: Have the tool give the whole content again once its first copy has left the prompt.
with stubs as (
    select
        run_id,
        stg_presence.conversation,
        message,
        stg_presence.first_call as call,
        stg_messages.offload_path as path,
        stg_messages.tool_call_id,
        left(stg_messages.text, 400) as opening,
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

-- What the agent did with each file, by whatever tool.
file_uses as (
    select
        stg_tool_uses.*,
        unnest(stg_tool_uses.files || stg_tool_uses.subjects) as path,
        list_contains(stg_tool_uses.whole_files, path) as is_whole
    from stg_tool_uses
    semi join saved_files using (run_id)
),

-- Null if a tool might read the file, or if the trace does not list the tools.
offered_readers as (
    select
        run_id,
        conversation,
        stubs.message,
        case
            when bool_or(stg_offered_tools.reads_files) then true
            -- A stub may say which tool brings the result back.
            when bool_or(
                    stg_offered_tools.reads_files is null or (
                        contains(stubs.opening, stg_offered_tools.name)
                        and stg_offered_tools.name is distinct from tool_runs.name
                    )
                ) then null
            else false
        end as can_read
    from stubs
    inner join stg_presence as offered using (run_id, conversation)
    inner join stg_offered_tools
        on stubs.run_id = stg_offered_tools.run_id and offered.message = stg_offered_tools.message
    left join tool_runs on stubs.run_id = tool_runs.run_id and stubs.tool_call_id = tool_runs.tool_call_id
    group by all
),

proven_readers as (
    select
        run_id,
        conversation,
        stubs.message
    from stubs
    inner join file_uses using (run_id, conversation)
    left join offered_readers on stubs.run_id = offered_readers.run_id and stubs.message = offered_readers.message
    where file_uses.outcome = 'done' and (
            (file_uses.path = stubs.path and file_uses.role in ('reads', 'unknown', 'runs'))
            or (offered_readers.can_read is null and file_uses.role = 'reads' and file_uses.files != [])
        )
    group by all
),

judged_stubs as (
    select
        run_id,
        call,
        path,
        case
            when stubs.holds_a_stub then 'holds a stub'
            when overwritten.call is not null then 'saved twice'
            when proven_readers.message is not null or offered_readers.can_read then 'readable'
            when not offered_readers.can_read then 'no reader'
            else 'no known reader'
        end as state
    from stubs
    left join overwritten using (run_id, path, call)
    left join offered_readers using (run_id, conversation, message)
    left join proven_readers using (run_id, conversation, message)
)

select
    run_id,
    judged_stubs.call,
    states.result,
    replace(states.evidence, '{path}', judged_stubs.path) as evidence,
    states.remedy,
    states.fix
from judged_stubs
inner join (
    values
    ('readable', 'passed', null, null, null),
    (
        'holds a stub', 'failed', '{path} was overwritten by its own stub, so the result is gone.',
        'summarise_earlier', null
    ),
    ('saved twice', 'failed', 'Two different results were saved to {path}.', 'use_distinct_ids', null),
    (
        'no reader', 'failed', 'A result was moved to {path}, and the agent has no tool to read it.',
        'offer_a_file_reader', 'offer_a_file_reader'
    ),
    (
        'no known reader', 'unknown', 'A result was moved to {path}, and no tool is known to read files.',
        'name_the_file_reader', 'offer_a_file_reader'
    )
) as states (state, result, evidence, remedy, fix) using (state)
union all
select
    run_id,
    file_uses.call,
    'failed' as result,
    format('Reading {} gave "{}".', path, coalesce(file_uses.error, left(stg_messages.text, 200))) as evidence,
    'share_offload_storage' as remedy,
    'share_offload_storage' as fix
from file_uses
inner join saved_files using (run_id, path)
left join stg_messages using (run_id, message)
-- A search may find nothing and a range may lie past the end, so only a read of the whole file must give something.
where file_uses.call >= saved_files.call and file_uses.role = 'reads'
    and (file_uses.outcome = 'missing' or (file_uses.outcome in ('failed', 'empty') and file_uses.is_whole))
union all
select
    run_id,
    file_uses.call,
    'failed' as result,
    'The agent wrote over ' || path || ', so the result is gone.' as evidence,
    'deny_writes' as remedy,
    null as fix
from file_uses
inner join stubs using (run_id, path)
where file_uses.call >= stubs.call and file_uses.role = 'edits' and file_uses.is_whole
    and file_uses.outcome in ('done', 'empty')
union all
select
    stg_pointers.run_id,
    stg_pointers.call,
    if(stg_pointers.result is null, 'passed', 'failed') as result,
    coalesce('Opening ' || stg_pointers.reference || ' gave "', 'A result points to a copy that has left the prompt: "')
    || left(stg_messages.text, 200) || '".' as evidence,
    if(stg_pointers.reference is null, 'send_it_again', 'keep_what_is_stored') as remedy,
    null as fix
from stg_pointers
left join stg_messages on stg_pointers.run_id = stg_messages.run_id and stg_pointers.result = stg_messages.message
