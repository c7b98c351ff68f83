-- One row per stay of a tool result in the prompt: was it ever sent without the request that it answers?
-- severity: warning
-- meaning: A tool result was sent without its request.
-- not applicable: no tool result was sent
-- remedy cut_between_steps: Cut the history only between a tool's results and the next reply.
with results as (
    select
        stg_presence.*,
        stg_messages.tool_call_id
    from stg_presence
    inner join stg_messages using (run_id, message)
    where stg_messages.role = 'tool' and stg_messages.tool_call_id is not null
),

requests as (
    select
        run_id,
        stg_presence.conversation,
        stg_presence.first_step,
        stg_presence.last_step,
        unnest(stg_messages.tool_calls ->> '$[*].id') as tool_call_id
    from stg_presence
    inner join stg_messages using (run_id, message)
),

-- A result can lose its request only as it enters, or as the request leaves.
moments as (
    select
        run_id,
        conversation,
        tool_call_id,
        first_step as step
    from results
    union
    select
        run_id,
        conversation,
        tool_call_id,
        requests.last_step + 1 as step
    from results
    inner join requests using (run_id, conversation, tool_call_id)
    where requests.last_step + 1 between results.first_step and results.last_step
),

judged as (
    select
        moments.*,
        count(requests.first_step) > 0 as has_request
    from moments
    left join requests
        on moments.run_id = requests.run_id
            and moments.conversation = requests.conversation
            and moments.tool_call_id = requests.tool_call_id
            and moments.step between requests.first_step and requests.last_step
    group by all
)

select
    run_id,
    stg_steps.call,
    case
        when judged.has_request then 'passed'
        when not stg_steps.is_comparable or (conversations.start_missing and step = 1) then 'unknown'
        else 'failed'
    end as result,
    case result
        when
            'failed'
            then 'The result of tool call ' || left(judged.tool_call_id, 80) || ' was sent without its request.'
        when 'unknown' then 'The trace lacks part of the history.'
    end as evidence,
    if(result = 'failed', 'cut_between_steps', null) as remedy
from judged
inner join stg_steps using (run_id, conversation, step)
inner join conversations using (run_id, conversation)
