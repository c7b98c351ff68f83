-- One row per repeated lookup, and one per run with tools: was it repeated after its result left the prompt?
-- severity: warning
-- meaning: A lookup was repeated after its result left the prompt.
-- not applicable: no tool ran
-- remedy keep_values: Keep the values looked up so far, verbatim, in the summary or the history.
select
    run_id,
    call,
    'failed' as result,
    format(
        '{}({}) fetched again what call {} had fetched. That result had left the prompt at call {}.',
        name, left(arguments, 120), source_call, left_at_call
    ) as evidence,
    'keep_values' as remedy,
    case fate when 'summarised' then 'keep_values_in_summary' when 'cleared' then 'clear_fewer_results' end as fix
from stg_repeats
where not is_action
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy,
    null as fix
from tool_runs
