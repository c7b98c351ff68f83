-- One row per message, with the size that a provider is sure to count, and apart from it the thinking that it may not.
with split as (
    select
        trace_messages.* replace (coalesce(is_summary, false) as is_summary, coalesce(attachments, 0) as attachments),
        stg_estimates.* exclude (run_id, message),
        coalesce(length(reasoning), 0) as reasoning_chars,
        -- Some chat templates open the tag themselves, so a reply may hold only the closing one.
        if(
            role = 'assistant' and contains(text, '</think'),
            length(regexp_extract(text, '(?s)^.*</think(?:ing)?>')) / length(concat(text, tool_calls)),
            0
        ) as thinking_share
    from trace_messages
    inner join stg_estimates using (run_id, message)
)

select
    run_id,
    message,
    role,
    role in ('system', 'tools') and not is_summary as is_fixed,
    is_summary,
    attachments,
    ceil(fine * (1 - thinking_share)) as fine,
    ceil(coarse * (1 - thinking_share)) as coarse,
    ceil(tokens * (1 - thinking_share)) as tokens,
    padding + round(split.fine * thinking_share) as padding,
    round(split.fine * thinking_share + reasoning_chars / 4) as thinking,
    -- The part of `fine` that comes from characters outside ASCII, on which tokenizers differ fivefold.
    if(
        strlen(text) > length(text),
        least(split.fine, length(regexp_replace(text, '[[:ascii:]]+', '', 'g')) + (strlen(text) - length(text)) / 4),
        0
    ) * (1 - thinking_share) as other_script
from split
