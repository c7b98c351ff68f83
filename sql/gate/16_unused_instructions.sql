-- One row per instruction that was declared for many runs, and that none was given. It may be mistyped.
create temporary view gate_unused_instructions as
select
    left(instruction, 200) as instruction,
    count(*) as runs
from trace_instructions
semi join gate_runs using (run_id)
anti join binding_instructions using (instruction)
group by all
order by all;
