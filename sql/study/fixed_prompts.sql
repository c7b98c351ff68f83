-- One row per run whose system prompt or tool schemas the trace holds: what they cost on every main call.
-- Sizes are those of the first call. Skills and memory take their share of the system prompt by its characters.
with main_calls as (
    select
        run_id,
        conversation,
        min(call) as first_call,
        max(call) as last_call,
        arg_min(system_tokens, call) as system_tokens,
        arg_min(schema_tokens, call) as schema_tokens
    from calls
    where role = 'main'
    group by run_id, conversation
),

fixed_messages as (
    select
        run_id,
        main_calls.system_tokens,
        main_calls.schema_tokens,
        prompts.position,
        stg_messages.role,
        stg_messages.text,
        prompts.first_call = min(main_calls.first_call) over (partition by run_id) as in_first_call,
        prompts.first_call = main_calls.first_call and prompts.last_call = main_calls.last_call as stays
    from main_calls
    inner join prompts using (run_id, conversation)
    inner join stg_messages using (run_id, message)
    where stg_messages.is_fixed
),

per_run as (
    select
        run_id,
        max(system_tokens) filter (where in_first_call) as whole_system_tokens,
        max(schema_tokens) filter (where in_first_call) as schema_tokens,
        coalesce(string_agg(text order by position) filter (where in_first_call and role = 'system'), '') as prompt,
        md5(string_agg(text order by position) filter (where in_first_call)) as prefix_hash,
        bool_and(stays) as prefix_stable
    from fixed_messages
    group by run_id
),

shares as (
    select
        *,
        whole_system_tokens / greatest(length(prompt), 1) as tokens_per_character,
        length(regexp_extract(prompt, '(?s)(## Skills System.*?)(?:<agent_memory>|$)', 1)) as skills_characters,
        length(regexp_extract(prompt, '(?s)<agent_memory>.*</(?:agent_memory|memory_guidelines)>')) as memory_characters
    from per_run
)

select
    run_id,
    round(tokens_per_character * (length(prompt) - skills_characters - memory_characters))::bigint as system_tokens,
    schema_tokens,
    round(tokens_per_character * skills_characters)::bigint as skills_tokens,
    round(tokens_per_character * memory_characters)::bigint as memory_tokens,
    prefix_stable,
    prefix_hash
from shares
