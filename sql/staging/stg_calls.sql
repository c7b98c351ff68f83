-- One row per model call, with its place in its conversation and the window that applies to it.
-- A `step` is a call that moved the conversation on. A failed call that was followed by another is not one.
-- A `carried` call is a prompt that a replay took over from its original. It is a step, and was never sent.
with placed as (
    select
        stg_grouped_calls.*,
        conversations.role,
        conversations.parent,
        conversations.agent,
        conversations.harness,
        row_number() over in_conversation as turn,
        stg_grouped_calls.status in ('answered', 'carried')
        or lead(stg_grouped_calls.call) over in_conversation is null as is_step,
        arg_min(coalesce(stg_grouped_calls.model, ''), stg_grouped_calls.call)
        filter (where conversations.role = 'main') over (partition by run_id) as main_model
    from stg_grouped_calls
    inner join conversations using (run_id, conversation)
    window in_conversation as (partition by run_id, conversation order by stg_grouped_calls.call)
)

select
    placed.* exclude (main_model),
    sum(placed.is_step::int) over (partition by run_id, placed.conversation order by placed.call)::bigint as step,
    case
        when coalesce(placed.model, '') = coalesce(placed.main_model, placed.model, '')
            then coalesce(least(trace_runs.context_window, placed.model_window), placed.profile_window)
        else coalesce(placed.model_window, placed.profile_window, trace_runs.context_window)
    end as context_window,
    -- Some providers leave cached tokens out of the count, and a zero means that none was made.
    nullif(placed.input_tokens + if(placed.cached_tokens > placed.input_tokens, placed.cached_tokens, 0), 0) as reported
from placed
inner join trace_runs using (run_id)
