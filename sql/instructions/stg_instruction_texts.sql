-- One row per message that may give or hold an instruction, where history left or an instruction was declared.
-- `voice` says whose words it is. `leaves` is true if it is ever missing from a prompt as history leaves.
-- Empty without: trace_instructions, stg_history_changes.
with stays as (
    select
        run_id,
        conversation,
        message,
        first_step,
        last_step,
        false as was_handed
    from stg_presence
    union all
    select
        run_id,
        conversation,
        message,
        step as first_step,
        step - 1 as last_step,
        true as was_handed
    from stg_arrivals
),

spans as (
    select
        run_id,
        conversation,
        message,
        min(first_step) as step,
        max(last_step) as last_step,
        bool_or(was_handed) as was_handed
    from stays
    where run_id in (select trace_instructions.run_id from trace_instructions)
        or (run_id, conversation) in (select (changes.run_id, changes.conversation) from stg_history_changes as changes)
    group by all
),

at_changes as (
    select
        spans.*,
        coalesce(coming.step <= spans.last_step, false) as is_held_at_a_change,
        coalesce(later.step = spans.last_step + 1, false) as leaves_at_a_change,
        later.step is not null as is_gone_at_a_change
    from spans
    asof left join stg_history_changes as coming
        on spans.run_id = coming.run_id and spans.conversation = coming.conversation and spans.step <= coming.step
    asof left join stg_history_changes as later
        on spans.run_id = later.run_id and spans.conversation = later.conversation and spans.last_step < later.step
),

-- Many compactions may leave the same message.
summaries as (
    select
        run_id,
        conversation,
        message,
        any_value(summary) as summary,
        bool_and(outcome = 'fallback') as is_fallback
    from stg_compactions
    group by all
),

skills as (
    select
        run_id,
        tool_runs.message
    from tool_runs
    inner join stg_tool_roles using (run_id, tool_run)
    inner join skill_signs on contains(tool_runs.arguments, skill_signs.in_arguments)
    where stg_tool_roles.role not in ('edits', 'lists', 'applies')
    union
    select
        run_id,
        stg_messages.message
    from stg_messages
    inner join skill_signs on starts_with(stg_messages.text, skill_signs.opening)
)

select
    run_id,
    conversation,
    message,
    at_changes.step,
    at_changes.last_step,
    at_changes.is_held_at_a_change,
    case
        when summaries.message is not null then 'summary'
        when stg_messages.holds_a_summary then 'inherited summary'
        when skills.message is not null then 'skill'
        when stg_messages.role = 'user' and not at_changes.was_handed then 'harness'
        else stg_messages.role
    end as voice,
    -- A system prompt that changes by itself, with no history leaving, changes by design.
    if(voice = 'system', at_changes.leaves_at_a_change, at_changes.is_gone_at_a_change) as leaves,
    coalesce(summaries.summary, stg_messages.text, '') as text,
    summaries.is_fallback,
    stg_messages.text is null or stg_messages.is_blinded as is_hidden
from at_changes
inner join stg_messages using (run_id, message)
left join summaries using (run_id, conversation, message)
left join skills using (run_id, message)
where stg_messages.role != 'tools' and stg_messages.text is distinct from ''
