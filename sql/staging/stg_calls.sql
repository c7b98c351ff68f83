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
        filter (where conversations.role = 'main') over (partition by run_id) as main_model,
        max(stg_grouped_calls.model_window) filter (where conversations.role = 'main')
            over (partition by run_id, stg_grouped_calls.model) as main_window
    from stg_grouped_calls
    inner join conversations using (run_id, conversation)
    window in_conversation as (partition by run_id, conversation order by stg_grouped_calls.call)
),

counted as (
    select
        *,
        -- One call with more cached tokens than input shows that this provider leaves them out of every count.
        bool_or(cached_tokens + coalesce(cache_write_tokens, 0) > input_tokens) over by_model as adds_cache,
        -- A zero means that no count was made.
        nullif(input_tokens + if(adds_cache, coalesce(cached_tokens, 0) + coalesce(cache_write_tokens, 0), 0), 0)
            as reported,
        coalesce(model, '') = coalesce(main_model, model, '') as is_main_model
    from placed
    window by_model as (partition by run_id, provider, model, side)
),

windowed as (
    select
        counted.*,
        trace_runs.context_window as declared_window,
        coalesce(
            max(counted.reported) filter (where coalesce(counted.server_tool_uses, 0) = 0)
                over (partition by run_id, counted.model, counted.side),
            0
        ) as largest_count
    from counted
    inner join trace_runs using (run_id)
)

select
    * exclude (main_model, main_window, adds_cache, is_main_model, declared_window, largest_count),
    sum(is_step::int) over (partition by run_id, conversation order by call)::bigint as step,
    -- The window that the user gave. The declared one is the main model's, so another may prove to have its own.
    case
        -- A declared window below the agent's num_ctx is the most that the model can take, whatever a call asks for.
        when is_main_model and (role = 'main' or model_window is null or declared_window < main_window)
            then least(declared_window, model_window)
        when model_window is not null then model_window
        when profile_window is null or largest_count <= declared_window then declared_window
    end as given_window,
    -- A profile is only a default, and a count above it shows that it is wrong.
    coalesce(given_window, if(largest_count <= profile_window, profile_window, null)) as context_window
from windowed
