-- One row per instruction and point where it left the prompt, each later summary, and each trim that changed its
-- verdict. A summary that contradicts one that is still there has a row too. `message` gave the instruction.
-- A declared one that no prompt was seen to hold has one unknown row, with no `message`.
-- Empty without: stg_instruction_readings, binding_instructions.
-- Public.
with reviewed as (
    select
        readings.* exclude (verdict, stated),
        coalesce(opinions.verdict, readings.verdict) as verdict,
        if(opinions.verdict is null, readings.stated, opinions.stated) as stated,
        coalesce(opinions.reader, 'rules') as reader,
        (
            select bool_or(lifts.is_confirmed) from stg_lifts as lifts
            where (lifts.run_id, lifts.conversation, lifts.message, lifts.instruction)
                = (readings.run_id, readings.conversation, readings.message, readings.instruction)
                and lifts.is_lifted and lifts.step <= readings.step
        ) as is_lift_confirmed
    from stg_instruction_readings as readings
    left join opinions
        on readings.question = opinions.question and (not readings.is_stated or opinions.verdict = 'wrong')
),

-- What becomes of one that is followed no further is not known.
judged as (
    select
        * replace (
            if(is_lift_confirmed is null and not (is_given_up and verdict = 'kept'), verdict, 'unknown') as verdict
        )
    from reviewed
    where (verdict = 'wrong' or not is_held)
        -- No wording excuses the loss of a declared instruction.
        and (is_lift_confirmed is null or (declared and not is_lift_confirmed and verdict != 'kept'))
),

first_steps as (
    select
        run_id,
        arg_min(conversation, call) as conversation,
        min(call) as call
    from stg_steps
    group by run_id
)

select
    run_id,
    conversation,
    call,
    compaction,
    instruction,
    declared,
    verdict,
    stated,
    reader,
    message
from judged
qualify compaction is not null
    or verdict is distinct from lag(verdict) over (partition by run_id, conversation, instruction order by step)
union all
select distinct
    run_id,
    first_steps.conversation,
    first_steps.call,
    null as compaction,
    instruction,
    true as declared,
    'unknown' as verdict,
    null as stated,
    'rules' as reader,
    null as message
from binding_instructions
inner join first_steps using (run_id)
anti join stg_instruction_sources using (run_id, instruction)
order by run_id, call, instruction
