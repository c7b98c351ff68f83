-- The first instruction that nobody declared, and that a prompt stopped quoting. It may be reworded or lost.
create temporary view gate_unquoted_instructions as
select
    left(instruction, 100) as instruction,
    run_id,
    call,
    1 as runs
from instruction_verdicts
inner join gate_checks using (run_id)
where verdict = 'unknown' and kind = 'instruction_lost' and answer = 'open'
order by run_id, call, instruction
limit 1;
