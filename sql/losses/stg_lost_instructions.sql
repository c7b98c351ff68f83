-- One row per instruction whose first loss was at a compaction. A skill's are lost together, and share a row.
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
    string_agg(lost.instruction, ' ' order by strpos(texts.text, lost.instruction), lost.instruction) as text,
    case
        when count(*) > 1 then format('The prompt no longer gives {} instructions of a loaded skill.', count(*))
        when min(lost.verdict) = 'wrong'
            then format('This standing instruction now reads: "{}"', left(min(lost.stated), 200))
        else 'Nothing in the prompt still gives this standing instruction.'
    end as evidence
from lost
inner join stg_instruction_texts as texts using (run_id, conversation, message)
group by
    run_id, lost.compaction, message, lost.declared,
    if(texts.voice = 'skill' and not lost.declared, null, lost.instruction)
