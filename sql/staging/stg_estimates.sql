-- One row per message, with two estimates of its size in tokens.
-- `coarse` is four characters a token. `fine` is a token for each digit, capital and symbol, as in Qwen's tokenizer.
-- Real tokenizers fall between the two, and the gap shows how far an estimate can be trusted.
with rendered as (
    select
        run_id,
        message,
        length(text) as kept,
        coalesce(chars / nullif(kept, 0), 1) as redaction_scale,
        concat(text, regexp_replace(tool_calls, '"id":(?:"[^"]*"|null),', '', 'g')) as rendering
    from trace_messages
),

-- Runs send the same instructions, schemas and results, so each distinct text is measured once.
texts as (
    select
        regexp_replace(rendering, '  +|[-=_*#.~]{4,}', '  ', 'g') as sized_text,
        list(struct_pack(run_id, message, kept, redaction_scale)) as holders
    from rendered
    group by rendering
),

measured as (
    select
        holders,
        length(sized_text) as sized_chars,
        strlen(sized_text) - sized_chars as extra_bytes,
        length(regexp_replace(sized_text, '[a-z ]+', '', 'g')) as dense_chars
    from texts
),

held as (
    select
        * exclude (holders),
        unnest(holders) as holder
    from measured
)

select
    holder.run_id,
    holder.message,
    -- Runs of spaces and rules, which most tokenizers merge and some do not.
    greatest(holder.kept - sized_chars, 0) as padding,
    4 + round(holder.redaction_scale * sized_chars / 4) as coarse,
    4 + round(holder.redaction_scale * (dense_chars + (sized_chars - dense_chars) / 4.5 + extra_bytes / 4)) as fine
from held
