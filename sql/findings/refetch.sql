-- One row per repeated lookup, and one per run with tools: was it repeated after its result left the prompt?
-- Reading files again is an agent's ordinary work, so those share one row.
-- severity: warning
-- meaning: A lookup was repeated after its result left the prompt.
-- not applicable: no tool ran
-- remedy keep_values: Keep the values looked up so far, verbatim, as rotwatch.guard does for a summary.
with repeats as (
    select
        stg_repeats.*,
        stg_tool_uses.role = 'reads' and stg_tool_uses.files != [] and not contains(stg_repeats.arguments, '://')
            as is_a_file
    from stg_repeats
    inner join stg_tool_uses using (run_id, tool_run)
    where not stg_repeats.is_action
        -- Switching to a mode looks nothing up, though it gets the same reply each time.
        and not (stg_repeats.name ilike '%mode' and stg_repeats.arguments = '{}')
)

select
    run_id,
    call,
    'failed' as result,
    format(
        '{}({}) fetched again what call {} had fetched. That result had left the prompt at call {}.{}',
        name, left(arguments, 120), source_call, left_at_call,
        if(count(*) over alike > 1, format(' In all, files were read again {} times.', count(*) over alike), '')
    ) as evidence,
    'keep_values' as remedy,
    case fate when 'summarised' then 'keep_values_in_summary' when 'cleared' then 'clear_fewer_results' end as fix
from repeats
window alike as (partition by run_id, if(is_a_file, null, tool_run))
qualify tool_run = min(tool_run) over alike
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy,
    null as fix
from tool_runs
