-- One row per compaction whose summary leaves out changed files that it ought to name.
-- Those are a new file that is not committed, most of the changes if not committed, or nearly all of several.
with uses as (
    select
        stg_tool_uses.*,
        stg_compactions.compaction
    from stg_tool_uses
    semi join stg_compactions as compacted using (run_id, conversation)
    left join stg_compactions
        on stg_tool_uses.run_id = stg_compactions.run_id and stg_tool_uses.left_at_call = stg_compactions.call
    where stg_tool_uses.outcome in ('done', 'empty')
),

touches as (
    select
        * exclude (files),
        unnest(files) as path,
        parse_filename(path) as file_name
    from uses
),

changed as (
    select
        run_id,
        conversation,
        compaction,
        left_at_call,
        path,
        file_name,
        max(tool_run) as last_run,
        arg_max(message, tool_run) as message,
        arg_min(list_contains(whole_files, path), tool_run) and min(tool_run) = min(first_touch) as is_new
    from (
        select
            *,
            min(tool_run) over (partition by run_id, conversation, file_name) as first_touch
        from touches
    ) as dated
    where role = 'edits' and compaction is not null and regexp_full_match(file_name, '[\w.-]+\.[A-Za-z]\w*')
        -- A shell that copies, moves or saves output has written nothing of the agent's own.
        and regexp_matches(coalesce(arguments ->> 'command', arguments ->> 'cmd', ''), '^\w*$|<<|patch|\s-p?i')
        and not exists (
            select 1 from scratch_files
            where regexp_matches(dated.path, scratch_files.pattern)
        )
    group by all
),

followed as (
    select
        changed.*,
        exists(
            select 1 from stg_loss_texts as sent
            where sent.run_id = changed.run_id and sent.conversation = changed.conversation
                and sent.call + (sent.speaker = 'agent')::int <= changed.left_at_call
                and (sent.left_at_call <= changed.left_at_call) is not true
                and contains(sent.text || sent.extra, changed.file_name)
        ) as is_named,
        -- A commit that the user made outside the conversation is not seen.
        exists(
            select 1 from uses
            where uses.run_id = changed.run_id and uses.tool_run > changed.last_run and uses.call < changed.left_at_call
                and (uses.role = 'applies' or (uses.role = 'runs' and contains(uses.arguments, 'git commit')))
        ) as is_committed,
        (
            select min(touches.call) from touches
            where touches.run_id = changed.run_id and touches.conversation = changed.conversation
                and touches.file_name = changed.file_name and touches.call >= changed.left_at_call
        ) as needed_at_call
    from changed
),

weighed as (
    select
        *,
        count(*) over whole as files,
        count_if(not is_named) over whole as unnamed,
        count_if(not is_named and not is_committed) over whole as unnamed_and_open
    from followed
    window whole as (partition by run_id, compaction)
)

select
    run_id,
    compaction,
    first(message order by needed_at_call asc, last_run desc) as message,
    string_agg(file_name, ', ' order by needed_at_call asc, last_run desc, path asc) as text,
    min(needed_at_call) as needed_at_call,
    format(
        'The summary leaves out {} of the {} file(s) that the agent had changed{}.',
        max(unnamed), max(files), if(bool_or(is_committed), '', ', and the trace shows no commit of them')
    ) as evidence
from weighed
where not is_named and (
        (not is_committed and (is_new or 2 * unnamed_and_open > files)) or (files >= 3 and unnamed >= 0.75 * files)
    )
group by run_id, compaction
