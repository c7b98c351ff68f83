-- One row per instruction that left the prompt, and one per declared one: does it still stand there in some form?
-- The loss of a declared one is an error. One that was only found warns, and says nothing where the rules cannot tell.
-- severity: warning
-- meaning: A standing instruction is gone from the prompt, or stands there changed.
-- not applicable: no instruction was declared or seen to leave
-- in a replay: judged
-- remedy pin_instructions: Put it in the system prompt, or send it again word for word after each summary or trim.
-- remedy declare_as_given: Declare it in the words that the agent is given.
-- remedy review: Have a model read it: rotwatch review --reader local.
with verdicts as (
    select * from instruction_verdicts
    where declared or verdict != 'unknown'
    -- A declared one that never left the prompt has no verdict, and passes.
    union all by name
    select
        * exclude (instruction_id),
        'kept' as verdict
    from trace_instructions
),

worst as (
    select * from verdicts
    qualify row_number() over (
            partition by run_id, conversation, instruction order by verdict = 'kept', verdict = 'unknown', call
        ) = 1
)

select
    run_id,
    call,
    case verdict when 'kept' then 'passed' when 'unknown' then 'unknown' else 'failed' end as result,
    if(declared, 'error', null) as severity,
    case
        when verdict = 'wrong' then format('"{}" now stands as "{}".', left(instruction, 200), left(stated, 200))
        when verdict = 'dropped' then format('Nothing in the prompt still says "{}".', left(instruction, 200))
        when message is null then format('No prompt was seen to hold "{}".', left(instruction, 200))
        when verdict = 'unknown' then format('The rules cannot tell whether "{}" still stands.', left(instruction, 200))
    end as evidence,
    case
        when result = 'failed' then 'pin_instructions'
        when message is null then 'declare_as_given'
        when result = 'unknown' then 'review'
    end as remedy,
    if(result = 'failed', 'pin_instructions', null) as fix
from worst
