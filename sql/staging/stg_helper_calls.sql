-- One row per call that may have written a summary, with its prompt.
-- `ending` is `normal`, `cut`, `stopped` or `unknown`, and null where the provider gave no reason.
with endings as (
    select distinct
        unnest(reasons) as reason,
        ending
    from finish_reasons
),

-- In a graph or loop of the user's own, a summariser may look like any other agent.
before_entrants as (
    select distinct
        run_id,
        unnest(range(previous_call, call)) as call
    from stg_entrants
),

helpers as (
    select
        stg_calls.*,
        stg_messages.tool_calls
    from stg_calls
    left join stg_messages on stg_calls.run_id = stg_messages.run_id and stg_calls.reply = stg_messages.message
    where (stg_calls.role in ('summarizer', 'other') and stg_calls.side is distinct from 'harness') or (
            stg_messages.tool_calls is null and stg_calls.side is distinct from 'harness'
            and (stg_calls.run_id, stg_calls.call) in (select (due.run_id, due.call) from before_entrants as due)
        )
),

sent as (
    select
        run_id,
        helpers.call,
        list(prompts.message order by prompts.position) as prompt
    from helpers
    inner join prompts using (run_id, conversation)
    where helpers.call between prompts.first_call and prompts.last_call
    group by all
)

select
    run_id,
    call,
    helpers.conversation,
    helpers.parent,
    helpers.role,
    helpers.provider,
    helpers.status,
    helpers.error,
    helpers.reply,
    helpers.finish_reason,
    helpers.status = 'answered' as is_answered,
    coalesce(helpers.tool_calls, '') as arguments,
    coalesce(sent.prompt, []) as prompt,
    if(helpers.finish_reason != '', coalesce(endings.ending, 'unknown'), null) as ending
from helpers
left join sent using (run_id, call)
-- Some clients give an enum's name with its type, and a stream may repeat the reason for each last chunk.
left join endings on regexp_full_match(lower(helpers.finish_reason), '(?:\w+\.)?(?:' || endings.reason || ')+')
