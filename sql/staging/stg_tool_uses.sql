-- One row per tool run, with its role, its targets and its outcome, and the call at which its result left the prompt.
-- sql/knowledge/tools.toml explains the roles. `identity` is equal for runs that asked for the same thing.
with gone as (
    -- An offloaded or rewritten result has left when the form that took its place has.
    select
        departures.run_id,
        departures.conversation,
        unnest([departures.message, original.message]) as message,
        departures.call,
        departures.fate
    from departures
    left join departures as original on departures.run_id = original.run_id and departures.message = original.successor
    where departures.role = 'tool' and departures.fate in ('summarised', 'removed', 'cleared')
)

select
    tool_runs.run_id,
    tool_runs.conversation,
    tool_runs.call,
    tool_runs.name,
    tool_runs.arguments,
    tool_runs.message,
    tool_runs.error,
    stg_tool_roles.* exclude (run_id),
    gone.call as left_at_call,
    gone.fate
from tool_runs
inner join stg_tool_roles on tool_runs.run_id = stg_tool_roles.run_id and tool_runs.tool_run = stg_tool_roles.tool_run
asof left join gone
    on tool_runs.run_id = gone.run_id
        and tool_runs.conversation = gone.conversation
        and tool_runs.message = gone.message
        and tool_runs.call < gone.call
