-- One row per instruction and point where it left the prompt, each later summary, and each trim that changed its
-- verdict. `message` gave it. A declared one that no prompt was seen to hold has one unknown row, with no `message`.
-- Public.
with judged as (
    select
        readings.* exclude (verdict, stated, to_read),
        coalesce(opinions.verdict, readings.verdict) as verdict,
        if(opinions.verdict is null, readings.stated, opinions.stated) as stated,
        coalesce(opinions.reader, 'rules') as reader
    from stg_instruction_readings as readings
    left join stg_instruction_questions using (run_id, conversation, instruction, step)
    left join opinions using (question)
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
from trace_instructions
inner join first_steps using (run_id)
anti join stg_instruction_sources using (run_id, instruction)
order by run_id, call, instruction
