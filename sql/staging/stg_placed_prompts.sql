-- One row per stretch of `prompts`, with the turns and the steps of its conversation that it spans.
-- Both calls always exist. With inner joins, DuckDB may first pair each call of a run with every other.
select
    prompts.*,
    opening.role as conversation_role,
    opening.turn as first_turn,
    closing.turn as last_turn,
    opening.step + (not opening.is_step)::int as first_step,
    closing.step as last_step
from prompts
left join stg_calls as opening on prompts.run_id = opening.run_id and prompts.first_call = opening.call
left join stg_calls as closing on prompts.run_id = closing.run_id and prompts.last_call = closing.call
