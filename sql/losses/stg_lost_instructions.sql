-- One row per instruction whose first loss was at a compaction.
select
    run_id,
    compaction,
    message,
    declared,
    instruction as text,
    if(
        verdict = 'wrong',
        format('This standing instruction now reads: "{}"', left(stated, 200)),
        'Nothing in the prompt still gives this standing instruction.'
    ) as evidence
from instruction_verdicts
where verdict in ('dropped', 'wrong')
qualify call = min(call) over (partition by run_id, conversation, instruction) and compaction is not null
