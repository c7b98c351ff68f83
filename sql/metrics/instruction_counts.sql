-- One row per run in which a standing instruction left a prompt, or a declared one was never seen.
-- An instruction counts once, by its worst verdict, so that one loss does not grow with each later summary.
-- Public.
with worst as (
    select
        run_id,
        arg_min(verdict, list_position(['wrong', 'dropped', 'unknown', 'kept'], verdict)) as verdict
    from instruction_verdicts
    group by run_id, instruction
)

select
    run_id,
    count(*) as instructions,
    count(*) filter (where verdict = 'kept') as instructions_kept,
    count(*) filter (where verdict in ('wrong', 'dropped')) as instructions_lost,
    count(*) filter (where verdict = 'unknown') as instructions_unknown
from worst
group by run_id
