-- One row per file or other thing that a tool run names.
-- A file may be named from different folders, so two are the same if one's `ending` ends the other's.
with named as (
    select
        run_id,
        tool_run,
        unnest(files) as target,
        true as is_file
    from stg_tool_uses
    union
    select
        run_id,
        tool_run,
        unnest(subjects) as target,
        false as is_file
    from stg_tool_uses
)

select
    run_id,
    tool_run,
    stg_tool_uses.conversation,
    stg_tool_uses.call,
    stg_tool_uses.role,
    stg_tool_uses.outcome,
    named.is_file,
    '/' || regexp_replace(named.target, '^(?:~/|\.\./)+', '') as ending,
    regexp_extract(named.target, '[^/]*$') as last_part
from named
inner join stg_tool_uses using (run_id, tool_run)
