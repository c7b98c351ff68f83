-- One row per probe run and instruction that left the history: the first call that had to do without it.
select
    run_id,
    instruction,
    min(call) filter (where verdict != 'kept') as lost_at_call
from instruction_verdicts
group by run_id, instruction
