-- One row per model call, with the size of its prompt by each measure.
-- Sizes are running sums of what entered and left, so the work grows with the steps and not with their square.
with stretches as (
    select
        stg_placed_prompts.* exclude (conversation_role, first_step, last_step),
        stg_message_sizes.* exclude (run_id, message)
    from stg_placed_prompts
    inner join stg_message_sizes using (run_id, message)
),

moves as (
    select
        *,
        unnest([first_turn, last_turn + 1]) as turn,
        unnest([1, -1]) as sign
    from stretches
),

-- A message that only changed position leaves and enters in the same turn.
net_moves as (
    select
        * exclude (position, first_call, last_call, first_turn, last_turn, sign),
        sum(sign) as copies,
        max(position) filter (where sign = 1) as position
    from moves
    group by all
    having sum(sign) != 0
),

changes as (
    select
        run_id,
        conversation,
        turn,
        sum(copies) as messages,
        sum(copies * fine) as fine,
        sum(copies * coarse) as coarse,
        sum(copies * tokens) as tokens,
        sum(copies * attachments) as attachments,
        sum(copies * padding) as padding,
        sum(copies * thinking) as thinking,
        sum(copies * other_script) as other_script,
        sum(copies * is_fixed::int) as fixed_messages,
        sum(copies * fine * (role = 'tools')::int) as schema_fine,
        sum(copies * coarse * (role = 'tools')::int) as schema_coarse,
        sum(copies * tokens * (role = 'tools')::int) as schema_tokens,
        sum(copies * fine * (is_fixed and role = 'system')::int) as system_fine,
        sum(copies * coarse * (not is_fixed)::int) as history_coarse,
        sum(copies * fine * is_summary::int) as summary_fine,
        sum(copies * fine * (role = 'assistant' and not is_summary)::int) as reply_fine,
        sum(copies * fine * (role = 'tool')::int) as result_fine,
        sum(-copies * fine) filter (where copies < 0 and not is_fixed) as removed_fine,
        bool_or(copies > 0 and role = 'user') as has_new_question,
        list(fine order by position desc) filter (where copies > 0 and not is_fixed) as entered
    from net_moves
    group by all
),

totals as (
    select
        run_id,
        conversation,
        stg_calls.call,
        coalesce(sum(changes.messages) over so_far, 0)::bigint as messages,
        coalesce(sum(changes.fixed_messages) over so_far, 0)::bigint as fixed_messages,
        coalesce(sum(changes.fine) over so_far, 0) as fine,
        coalesce(sum(changes.coarse) over so_far, 0) as coarse,
        sum(changes.tokens) over so_far::double as tokens,
        sum(changes.attachments) over so_far::bigint as attachments,
        sum(changes.padding) over so_far::bigint as padding,
        sum(changes.thinking) over so_far as thinking,
        sum(changes.other_script) over so_far as other_script,
        sum(changes.schema_fine) over so_far as schema_fine,
        sum(changes.schema_coarse) over so_far as schema_coarse,
        sum(changes.schema_tokens) over so_far::double as schema_tokens,
        sum(changes.system_fine) over so_far as system_fine,
        sum(changes.history_coarse) over so_far as history_coarse,
        sum(changes.summary_fine) over so_far as summary_fine,
        sum(changes.reply_fine) over so_far as reply_fine,
        sum(changes.result_fine) over so_far as result_fine,
        coalesce(sum(changes.removed_fine) over so_far, 0) as removed_so_far,
        count_if(changes.has_new_question) over so_far as questions_so_far,
        -- Ollama never drops the newest message, so that one does not count here.
        coalesce(greatest(
            list_max(changes.entered[2:]),
            max(list_max(changes.entered)) over (so_far rows between unbounded preceding and 1 preceding)
        ), 0) as largest_earlier,
        coalesce(last_value(changes.entered[1] ignore nulls) over so_far, 0) as newest_message
    from stg_calls
    left join changes using (run_id, conversation, turn)
    window so_far as (partition by run_id, conversation order by turn)
)

select
    totals.* exclude (largest_earlier),
    totals.fine - totals.schema_fine - totals.system_fine as history_fine,
    least(totals.largest_earlier, history_fine) as largest_droppable,
    least(stretches.fine, stretches.coarse) as oldest_message
from totals
asof left join stretches
    on totals.run_id = stretches.run_id
        and totals.conversation = stretches.conversation
        and totals.fixed_messages = stretches.position
        and totals.call >= stretches.first_call
