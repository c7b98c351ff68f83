-- One row per instruction that left the prompt, and one per declared one: does it still stand there in some form?
-- A declared one stops the gate unless it is kept. One that was only found warns.
-- Empty without: instruction_verdicts, binding_instructions.
-- severity: warning
-- meaning: A standing instruction is gone from the prompt, or stands there changed.
-- not applicable: no instruction was given that was declared or seen to leave
-- in a replay: judged
-- remedy pin_instructions: Put it in the system prompt, or pass each summary through rotwatch.guard.
-- remedy quote_instructions: Have the summariser quote instructions word for word.
-- remedy declare_as_given: Declare it in the words that the agent is given.
-- remedy name_a_reader: Name a reader, as in: rotwatch check --reader ollama:NAME
-- remedy read_or_pin: Name a reader: rotwatch check --reader ollama:NAME. Or keep its words in the prompt, with
--     rotwatch.GuardSummaries(), rotwatch.guard or the system prompt.
with verdicts as (
    select * from instruction_verdicts
    -- A declared one that never left the prompt has no verdict, and passes.
    union all by name
    select
        *,
        'kept' as verdict
    from binding_instructions
),

worst as (
    select
        *,
        (run_id, call, instruction) in (
            select (run_id, call, instruction) from stg_instruction_readings
            where stg_instruction_readings.is_stated
        ) as is_stated
    from verdicts
    qualify row_number() over (
            partition by run_id, conversation, instruction order by verdict = 'kept', verdict = 'unknown', call
        ) = 1
)

select
    run_id,
    call,
    case verdict when 'kept' then 'passed' when 'unknown' then 'unknown' else 'failed' end as result,
    if(declared, 'error', null) as severity,
    declared and verdict = 'unknown' as stops_gate,
    case
        when verdict = 'wrong'
            then format(
                    if(is_stated, '"{}" is contradicted by the summary: "{}".', '"{}" now stands as "{}".'),
                    left(instruction, 200), left(stated, 200)
                )
        when verdict = 'dropped' then format('Nothing in the prompt still says "{}".', left(instruction, 200))
        when verdict = 'kept' then null
        when message is null then format('No prompt was seen to hold "{}".', left(instruction, 200))
        else format('The prompt no longer quotes "{}", and it is not known whether it stands.', left(instruction, 200))
    end as evidence,
    case
        when result = 'failed' then if(is_stated, 'quote_instructions', 'pin_instructions')
        when result = 'passed' then null
        when message is null then 'declare_as_given'
        else if(declared, 'read_or_pin', 'name_a_reader')
    end as remedy,
    if(remedy = 'pin_instructions', remedy, null) as fix
from worst
