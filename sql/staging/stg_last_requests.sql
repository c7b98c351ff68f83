-- One row per tool that a loop asked for in its last reply, where the run holds no result and nothing began afterwards.
-- A harness that reports its agents says itself how they ended, so this is only for loops that stand in none.
with steps as (
    select
        run_id,
        conversation,
        call,
        reply,
        min(call) over (partition by run_id, conversation, request) as asked_at
    from stg_calls
    where role = 'main' and status = 'answered' and side is null and root is null
),

loops as (
    select
        run_id,
        conversation,
        max(call) as call,
        arg_max(asked_at, call) as asked_at,
        arg_max(reply, call) as reply,
        max(min(call)) over (partition by run_id) as last_start
    from steps
    group by run_id, conversation
    qualify count(*) > 1 and max(call) >= last_start
),

requests as (
    select
        run_id,
        loops.conversation,
        loops.call,
        loops.asked_at,
        unnest(trace_messages.tool_calls::json -> '$[*]') as request
    from loops
    inner join trace_messages using (run_id)
    where trace_messages.message = loops.reply
)

select
    run_id,
    requests.call,
    coalesce(requests.request ->> 'name', '') as name,
    coalesce(requests.request -> 'args', '{}')::text as arguments,
    -- Since the user last spoke.
    bool_or(tool_runs.call >= requests.asked_at and tool_runs.name = (requests.request ->> 'name')) is true
        as was_answered_before
from requests
-- One step that asks for a tool is no loop: it may be an extraction, or a test of the model's choice.
inner join tool_runs using (run_id, conversation)
anti join tool_runs as answers on requests.run_id = answers.run_id and requests.call = answers.call
group by run_id, requests.call, requests.request
