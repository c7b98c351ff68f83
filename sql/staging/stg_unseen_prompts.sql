-- One row per call whose count shows that the trace does not hold its prompt, whatever the source says.
-- A hidden system prompt or schemas add the same to every count. So the sign is a count that keeps rising while the
-- prompts in the trace gain no message. Calls are compared across conversations, which such prompts do not link.
with thresholds as (
    select
        -- No tokenizer counts this many times the fine estimate.
        3 as densest_rate,
        -- A date or an id in a hidden system prompt moves a count by less.
        32 as least_rise
),

steps as (
    select
        run_id,
        stg_calls.call,
        stg_calls.model,
        stg_calls.role,
        stg_calls.agent,
        stg_calls.reported > densest_rate * sizes.fine as is_far_larger,
        stg_calls.reported - lag(stg_calls.reported) over series
        >= least_rise + densest_rate * greatest(0, sizes.fine - lag(sizes.fine) over series) as rose,
        lag(replies.tool_calls is not null) over series as follows_a_tool_request,
        sizes.reply_fine > lag(sizes.reply_fine) over series
        and sizes.messages > greatest(lag(sizes.messages) over series, sizes.fixed_messages + 2) as holds_more_history
    from stg_calls
    inner join stg_prompt_sizes as sizes using (run_id, conversation, call)
    left join trace_messages as replies on stg_calls.run_id = replies.run_id and stg_calls.reply = replies.message
    cross join thresholds
    where stg_calls.reported is not null and stg_calls.prompt_held != 'part'
        and coalesce(sizes.attachments, 0) = 0 and coalesce(stg_calls.server_tool_uses, 0) = 0
        and stg_calls.server_summary is null
    window series as (partition by stg_calls.run_id, stg_calls.model, stg_calls.role, stg_calls.agent order by call)
),

signs as (
    select
        *,
        -- One rise alone could be another step of a pipeline, with a longer system prompt.
        is_far_larger and rose and (
            follows_a_tool_request or lag(rose) over (partition by run_id, model, role, agent order by call)
        ) as shows_hidden_history
    from steps
)

select
    run_id,
    call
from signs
window series as (partition by run_id, model, role, agent)
qualify is_far_larger and bool_or(shows_hidden_history) over series
    and bool_or(holds_more_history) over series is not true
