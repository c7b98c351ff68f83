-- One row per message, with what redaction did to it and what it stands for.
with sized as (
    select
        *,
        length(text) as kept
    from trace_messages
),

-- What the redactor of each run does shows in how it treated the run's other messages.
lengths as (
    select
        run_id,
        length(text) as kept,
        count_if(chars > kept) as shortened,
        kept >= max(kept) over in_run - 8 as is_longest,
        sum(count_if(coalesce(is_redacted, chars != kept))) over in_run >= 0.8 * sum(count(*)) over in_run
            as changes_all
    from trace_messages
    where role != 'tools' and chars > 0
    group by run_id, kept
    window in_run as (partition by run_id)
),

stubs as (
    select
        run_id,
        message,
        arg_min(path, rank) as offload_path
    from stg_offload_stubs
    group by all
)

select
    run_id,
    message,
    role,
    text,
    tool_calls,
    tool_call_id,
    coalesce(is_summary, false) as is_summary,
    coalesce(is_error, false) as is_error,
    coalesce(attachments, 0) as attachments,
    coalesce(is_redacted, chars != length(text), false) as is_redacted,
    -- Redaction cut the text or masked it whole, which is more than hiding a key or an address in it.
    coalesce(if(coalesce(is_redacted, chars != length(text)), (
        chars - length(text) > greatest(200, 0.3 * chars)
        or (lengths.is_longest and chars > kept and (lengths.shortened > 1 or kept < 0.9 * chars))
        or (lengths.changes_all and kept <= 80)
        or list_unique(regexp_extract_all(left(text, 400), '\pL')) <= 3
    ), false), false) as is_blinded,
    chars,
    stg_pins.message is not null as is_pin,
    is_pin or (role in ('system', 'tools') and not coalesce(is_summary, false)) as is_fixed,
    -- What a rewritten message shares with its original.
    coalesce('result ' || tool_call_id, 'request ' || (tool_calls ->> '$[0].id'), message_id) as link,
    stubs.offload_path
from sized
left join lengths using (run_id, kept)
left join stubs using (run_id, message)
left join stg_pins using (run_id, message)
