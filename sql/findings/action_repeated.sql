-- One row per repeated action, and one per run with tools: was it done again after its record left the prompt?
-- severity: warning
-- meaning: An action with an effect was done again after its record left the prompt.
-- not applicable: no tool ran
-- remedy list_the_actions: Keep a list of the actions already taken in the prompt, and make the tool refuse a
--     duplicate.
select
    run_id,
    call,
    if(is_certain, 'failed', 'unknown') as result,
    format(
        '{}({}) was done again. Its result from call {} had left the prompt at call {}.{}',
        name, left(arguments, 120), source_call, left_at_call,
        if(is_certain, '', ' The user spoke in between, and may have asked for it.')
    ) as evidence,
    'list_the_actions' as remedy,
    case fate when 'summarised' then 'keep_actions_in_summary' when 'cleared' then 'clear_fewer_results' end as fix
from stg_repeats
where is_action
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy,
    null as fix
from tool_runs
