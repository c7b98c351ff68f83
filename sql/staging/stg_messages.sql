-- One row per message. It `is_blinded` if redaction cut its text or masked it whole.
select
    run_id,
    message,
    role,
    text,
    tool_calls,
    tool_call_id,
    chars,
    stg_message_marks.offload_path,
    coalesce(is_summary, false) as is_summary,
    coalesce(is_error, false) as is_error,
    coalesce(stg_message_marks.is_blinded, false) as is_blinded,
    coalesce(stg_message_marks.holds_a_summary, false) as holds_a_summary,
    coalesce(stg_message_marks.is_pin, false) as is_pin,
    stg_message_marks.is_pin is true or (role in ('system', 'tools') and is_summary is not true) as is_fixed
from trace_messages
left join stg_message_marks using (run_id, message)
