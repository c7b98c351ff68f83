-- One row per declared instruction that binds its run. One that was declared for many runs at once does not bind
-- a run that is seen never to have been given it.
select
    run_id,
    instruction
from trace_instructions
where if_given is not true
    or (run_id, instruction) in (
        select (run_id, instruction) from stg_declared_sources
        where is_given is not false
    )
    or run_id in (
        select run_id from stg_instruction_texts
        where is_hidden and voice in ('user', 'system')
    )
