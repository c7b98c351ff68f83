-- One row per instruction whose first loss was at a compaction. A skill's share a row of stg_lost_signs.
with lost as (
    select * from instruction_verdicts
    where verdict in ('dropped', 'wrong')
    qualify call = min(call) over (partition by run_id, conversation, instruction) and compaction is not null
)

select
    run_id,
    lost.compaction,
    message,
    lost.declared,
    lost.instruction as text,
    case lost.verdict
        when 'wrong' then format('This standing instruction now reads: "{}"', left(lost.stated, 200))
        else 'Nothing in the prompt still gives this standing instruction.'
    end as evidence
from lost
inner join stg_instruction_texts as texts using (run_id, conversation, message)
where lost.declared or texts.voice != 'skill'
