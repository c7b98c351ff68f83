-- One row per lookup or action, and earlier one that it may repeat: the last equal request, or a read of the same file.
-- Both succeeded, and the conversation has lost some result.
with succeeded as (
    select
        *,
        role in ('applies', 'acts') as is_action
    from stg_tool_uses
    where (outcome = 'done' and role in ('lists', 'reads', 'unknown')) or (outcome in ('done', 'empty') and is_action)
    qualify count(left_at_call) over (partition by run_id, conversation) > 0
),

file_reads as (
    select * from stg_tool_targets
    where is_file and role in ('reads', 'unknown')
),

pairs as (
    select
        run_id,
        tool_run,
        lag(tool_run) over (partition by run_id, conversation, identity order by tool_run) as source_run
    from succeeded
    union
    select
        run_id,
        later.tool_run,
        earlier.tool_run as source_run
    from file_reads as later
    inner join file_reads as earlier using (run_id, conversation, last_part)
    where earlier.tool_run < later.tool_run
        and (ends_with(later.ending, earlier.ending) or ends_with(earlier.ending, later.ending))
)

select
    later.* exclude (left_at_call, fate),
    later.left_at_call as kept_until_call,
    later.identity = earlier.identity as is_equal,
    pairs.source_run,
    earlier.call as source_call,
    earlier.message as source_message,
    if(earlier.left_at_call <= later.call, earlier.left_at_call, null) as left_at_call,
    earlier.fate
from pairs
inner join succeeded as later on pairs.run_id = later.run_id and pairs.tool_run = later.tool_run
inner join succeeded as earlier on pairs.run_id = earlier.run_id and pairs.source_run = earlier.tool_run
where earlier.call < later.call
