-- One row per verdict on a standing instruction, and one with no verdict for a declared one that never left the prompt.
with judged as (
    select * from instruction_verdicts
    where list_contains(getvariable('runs'), run_id)
)

select * from judged
union all by name
select distinct
    run_id,
    instruction,
    true as declared
from binding_instructions
anti join judged using (run_id, instruction)
where list_contains(getvariable('runs'), run_id)
order by run_id asc, declared desc, call asc, instruction asc
