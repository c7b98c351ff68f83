-- One row per probe run in which the planted instruction left the history: the first call that had to do without it.
select
    run_id,
    min(call) filter (where verdict != 'kept') as lost_at_call
from instruction_verdicts
where instruction = ?
group by run_id
