-- One row per message, with two estimates of its size in tokens.
-- `coarse` is four characters a token. `fine` is a token for each digit, capital and symbol, as in Qwen's tokenizer.
-- Real tokenizers fall between the two, and the gap shows how far an estimate can be trusted.
with rendered as (
    select
        *,
        regexp_replace(
            concat(text, regexp_replace(tool_calls, '"id":(?:"[^"]*"|null),', '', 'g')), '  +|[-=_*#.~]{4,}', '  ', 'g'
        ) as sized_text,
        length(regexp_replace(sized_text, '[a-z ]+', '', 'g')) as dense_chars,
        coalesce(chars / nullif(length(text), 0), 1) as redaction_scale
    from trace_messages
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
    role in ('system', 'tools') and not coalesce(is_summary, false) as is_fixed,
    -- What a rewritten message shares with its original.
    coalesce('result ' || tool_call_id, 'request ' || (tool_calls ->> '$[0].id'), message_id) as link,
    case when role in ('tool', 'user') and not is_summary then offload_path(text) end as offload_path,
    tokens,
    -- Runs of spaces and rules, which most tokenizers merge and some do not.
    greatest(length(text) - length(sized_text), 0) as padding,
    4 + round(redaction_scale * length(sized_text) / 4) as coarse,
    4 + round(redaction_scale * (
        dense_chars + (length(sized_text) - dense_chars) / 4.5 + (strlen(sized_text) - length(sized_text)) / 4
    )) as fine
from rendered
