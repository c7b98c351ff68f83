-- One row per action that was done again, or value that was fetched again, because a summary left it out.
-- Finding its way around files is an agent's ordinary work. So a file counts only if it was read whole, and is
-- small enough for a summary to hold.
with repeats as (
    select
        stg_repeats.*,
        stg_compactions.compaction,
        stg_tool_uses.identity,
        stg_tool_uses.role = 'lists' or stg_tool_uses.searches as is_a_search,
        regexp_matches(array_to_string(stg_tool_uses.files, ' '), '\.[A-Za-z]\w*(?: |$)')
        and not contains(stg_tool_uses.arguments, '://') as is_a_file,
        stg_tool_uses.whole_files != [] as is_whole
    from stg_repeats
    inner join stg_tool_uses using (run_id, tool_run)
    inner join stg_compactions
        on stg_repeats.run_id = stg_compactions.run_id and stg_repeats.left_at_call = stg_compactions.call
    where stg_repeats.fate = 'summarised' and stg_repeats.is_certain
        -- Neither a name nor an argument shows that such a call, which may only switch a mode, looked anything up.
        and not (stg_tool_uses.role = 'unknown' and stg_repeats.arguments = '{}')
)

select
    repeats.run_id,
    repeats.compaction,
    if(repeats.is_action, 'action', 'value') as kind,
    repeats.name || '(' || repeats.arguments || ')' as text,
    repeats.source_message as message,
    repeats.call as needed_at_call,
    format(
        if(
            repeats.is_action,
            'The agent had done this at call {}, and did it again.',
            'The agent had fetched this at call {}, the summary lacks the result, and it fetched it again.'
        ),
        repeats.source_call
    ) as evidence
from repeats
left join stg_refetched_results as results using (run_id, tool_run)
inner join stg_messages on repeats.run_id = stg_messages.run_id and repeats.source_message = stg_messages.message
where repeats.is_action or (
        results.held < 0.8 and not repeats.is_a_search
        and (repeats.is_a_file is not true or (repeats.is_whole and stg_messages.chars <= 2000))
    )
qualify repeats.tool_run
    = min(repeats.tool_run) over (partition by repeats.run_id, repeats.compaction, repeats.identity)
