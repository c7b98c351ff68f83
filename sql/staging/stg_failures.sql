-- One row per run in which a request was left unanswered: its agent raised or was cancelled, or its provider's error
-- was swallowed, or its loop was cut off, and the same request did not succeed afterwards.
with agent_calls as (
    select
        run_id,
        stg_calls.call,
        stg_calls.conversation,
        stg_calls.root,
        stg_calls.status,
        stg_calls.error,
        md5(trace_messages.text) as request,
        conversations.has_tools or stg_calls.turn > 1
        or coalesce(conversations.scope_kind in ('agent', 'thread'), false) as is_agent,
        bool_or(is_agent) over (partition by run_id) as run_has_an_agent
    from stg_calls
    inner join conversations using (run_id, conversation)
    left join trace_messages on stg_calls.run_id = trace_messages.run_id and stg_calls.request = trace_messages.message
    where stg_calls.role = 'main' and stg_calls.status != 'carried'
),

raised as (
    select
        trace_scopes.run_id,
        trace_scopes.scope as root,
        trace_scopes.status,
        trace_scopes.error,
        coalesce(max(agent_calls.call), any_value(trace_scopes.after_call)) as call,
        arg_max(agent_calls.request, agent_calls.call) as request,
        -- What raised was no agent's work on a request, as when a parser refuses a reply. Any later answer settles it.
        coalesce(not bool_or(agent_calls.is_agent or agent_calls.status != 'answered'), any_value(kind) = 'chain')
            as is_settled_by_any
    from trace_scopes
    left join agent_calls on trace_scopes.run_id = agent_calls.run_id and trace_scopes.scope = agent_calls.root
    where trace_scopes.status is not null
    group by all
),

failures as (
    from raised
    union all by name
    select
        run_id,
        status,
        coalesce(error, 'A model call was cancelled, or never came back.') as error,
        call,
        request,
        -- When a user stops a reply and the chat goes on, nothing is left undone.
        if(status = 'unfinished', conversation, null) as stopped_in,
        false as is_settled_by_any
    from agent_calls
    anti join raised using (run_id, root)
    -- Beside an agent, a lone call with no tools is a side call, such as a grader's.
    where status != 'answered' and (is_agent or not run_has_an_agent)
    union all by name
    select
        run_id,
        'unfinished' as status,
        'Its loop asked for ' || left(conversations.awaited_tool, 80) || ', and did not go on.' as error,
        max(agent_calls.call) as call,
        arg_max(agent_calls.request, agent_calls.call) as request,
        false as is_settled_by_any
    from conversations
    inner join agent_calls using (run_id, conversation)
    where conversations.awaited_tool is not null
    group by run_id, conversation, conversations.awaited_tool
),

successes as (
    select agent_calls.*
    from agent_calls
    anti join raised using (run_id, root)
    where agent_calls.status = 'answered'
)

select
    failures.run_id,
    arg_max(failures.status, failures.call) as status,
    arg_max(failures.error, failures.call) as error
from failures
anti join successes
    on failures.run_id = successes.run_id
        and failures.call < successes.call
        and (
            failures.is_settled_by_any
            or failures.request = successes.request
            or failures.stopped_in = successes.conversation
            or (failures.request is null and (successes.is_agent or not successes.run_has_an_agent))
        )
group by failures.run_id
