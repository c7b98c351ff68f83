-- One row per message that left an agent's prompt, or never reached it, at the call that first lacked it.
-- `fate` is `summarised`, `offloaded`, `rewritten`, `cleared` (little or nothing is left of it) or `removed`.
-- Public.
with belonging as (
    select
        run_id,
        conversation,
        message
    from stg_arrivals
    union
    select
        run_id,
        conversation,
        message
    from stg_compactions
    union
    select
        run_id,
        conversation,
        successor as message
    from stg_absences
)

select
    stg_absences.run_id,
    stg_absences.conversation,
    stg_absences.call,
    stg_absences.message,
    original.role,
    stg_absences.position,
    stg_absences.was_sent,
    stg_absences.successor,
    case
        when stg_absences.successor is null then if(stg_compactions.compaction is null, 'removed', 'summarised')
        when rewritten.offload_path is not null then 'offloaded'
        when original.is_error or contains(rewritten.text, original.text) then 'rewritten'
        -- Spacing and punctuation alone, as when JSON is minified.
        when bare_text(original.text) != '' and bare_text(rewritten.text) = bare_text(original.text) then 'rewritten'
        when length(rewritten.text) < length(original.text) / 2
            or is_placeholder(rewritten.text)
            or length(rewritten.text) < greatest(0.9 * length(trim(original.text)), length(original.text) - 20)
            and (starts_with(original.text, rtrim(rewritten.text)) or ends_with(original.text, rewritten.text))
            or length(rewritten.text) < length(original.text)
            and regexp_matches(rewritten.text, '(?i)truncated|omitted|clipped|\.\.\.\W*$')
            and not regexp_matches(original.text, '(?i)truncated|omitted|clipped|\.\.\.\W*$') then 'cleared'
        when regexp_matches(rewritten.text, '(?i)redact|\*{4}|_hash:') then 'rewritten'
        when (length(rewritten.text) < 0.8 * length(original.text) or regexp_full_match(rewritten.text, '[\[(<][^\n]*'))
            and len(list_intersect(distinct_words(original.text), distinct_words(rewritten.text)))
            < 0.85 * len(distinct_words(original.text)) then 'cleared'
        else 'rewritten'
    end as fate,
    if(fate = 'summarised', stg_compactions.compaction, null) as compaction,
    rewritten.offload_path
from stg_absences
inner join stg_messages as original using (run_id, message)
left join stg_compactions using (run_id, conversation, step)
left join belonging
    on stg_absences.run_id = belonging.run_id
        and stg_absences.conversation = belonging.conversation
        and stg_absences.message = belonging.message
left join stg_messages as rewritten
    on stg_absences.run_id = rewritten.run_id and stg_absences.successor = rewritten.message
-- A reminder that middleware adds for one call is not history.
where (belonging.message is not null or original.role in ('assistant', 'tool'))
    -- Nor has a summary left if its text is still sent under a new id.
    and (stg_compactions.compaction is not null or not exists (
        select 1
        from stg_presence
        inner join stg_messages using (run_id, message)
        where stg_presence.run_id = stg_absences.run_id
            and stg_presence.conversation = stg_absences.conversation
            and stg_presence.first_step = stg_absences.step
            and stg_messages.role = original.role
            and stg_messages.role != 'tool'
            and stg_messages.tool_calls is null
            and stg_messages.text = original.text
    ))
