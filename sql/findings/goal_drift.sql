-- One row per compaction: did the very next reply ask what to do, or stop with needed lookups undone?
-- severity: warning
-- meaning: Right after a compaction the agent gave up or asked what to do.
-- not applicable: nothing was compacted
with never_seen as (
    select
        run_id,
        count(*) as facts,
        min(trace_facts.entity) as example
    from trace_facts
    anti join fact_sightings using (run_id, fact_id)
    group by run_id
),

next_replies as (
    select
        stg_compactions.run_id,
        stg_steps.call,
        stg_messages.text,
        stg_messages.tool_calls is null and asks_for_the_task(stg_messages.text)
        -- An answer that ends with an offer of more help is still an answer.
        and (
            length(stg_messages.text) < 400 and (
                not regexp_matches(stg_messages.text, '(?i)\d|\b(?:next|else|further)\W*$')
                -- An opening that only reports progress is no answer.
                or regexp_matches(
                    stg_messages.text,
                    '(?i)^\W*(?:thank|understood|got it|the summary|it (?:looks|seems) like (?:you|we|i)\b'
                    || '|i(?:.ve| have|.m| am)? (?:\w+ )?(?:fetched|retrieved|looked up|gathered|read|ready)\b)'
                )
            )
            or asks_for_the_task(first_sentence(stg_messages.text))
        )
            as asks,
        stg_messages.tool_calls is null and stg_steps.role = 'main'
        and stg_steps.call = max(stg_steps.call) over (partition by stg_steps.run_id) as stops
    from stg_steps
    left join stg_compactions using (run_id, conversation, step)
    inner join stg_messages on stg_steps.run_id = stg_messages.run_id and stg_steps.reply = stg_messages.message
    qualify stg_compactions.compaction is not null
)

select
    run_id,
    next_replies.call,
    if(next_replies.asks or (next_replies.stops and never_seen.facts > 0), 'failed', 'passed') as result,
    case
        when next_replies.asks then 'Right after a compaction the agent said "' || left(next_replies.text, 160) || '".'
        when result = 'failed'
            then format(
                    'Right after a compaction the agent stopped, with {} needed fact(s) never looked up, such as {}.',
                    never_seen.facts, never_seen.example
                )
    end as evidence,
    if(result = 'failed', 'Have summary_prompt state the user''s intent and the next steps.', null) as remedy
from next_replies
left join never_seen using (run_id)
