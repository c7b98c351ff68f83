-- One row per repeated lookup, and one per run with tools: was it repeated after its result left the prompt?
-- severity: warning
-- meaning: A lookup was repeated after its result left the prompt.
-- not applicable: no tool ran
with lookups as (
    select
        run_id,
        tool_runs.conversation,
        tool_runs.call,
        tool_runs.name,
        tool_runs.arguments,
        message,
        length(stg_messages.text) as chars,
        if(chars < 100, stg_messages.text, null) as short_text,
        lag(struct_pack(message, call := tool_runs.call, chars := chars, short_text := short_text)) over (
            partition by
                run_id, tool_runs.conversation, tool_runs.name, list_sort(list_transform(
                    json_keys(tool_runs.arguments),
                    lambda name: name || '=' || (tool_runs.arguments -> name)
                ))
            order by tool_runs.tool_run
        ) as earlier
    from tool_runs
    inner join stg_messages using (run_id, message)
    -- A tool that acts, rather than looks something up, is run again for its effect.
    where not stg_messages.is_error
        and not regexp_matches(tool_runs.name, '(?i)write|edit|compact|todo|sleep|wait|exec|bash|shell|^run')
        and not regexp_full_match(stg_messages.text, '(?i)\W*(?:ok|done|success|true|null|none)?\W*')
),

gone as (
    select
        departures.run_id,
        departures.conversation,
        unnest([departures.message, original.message]) as message,
        departures.call
    from departures
    left join departures as original on departures.run_id = original.run_id and departures.message = original.successor
    where departures.role = 'tool' and departures.fate in ('summarised', 'removed', 'cleared')
)

select
    lookups.run_id,
    lookups.call,
    'failed' as result,
    format(
        '{}({}) was run again. Its result from call {} had left the prompt at call {}.',
        lookups.name, left(lookups.arguments, 120), lookups.earlier.call, min(gone.call)
    ) as evidence,
    'Have summary_prompt keep the values looked up so far, verbatim.' as remedy
from lookups
inner join gone
    on lookups.run_id = gone.run_id
        and lookups.conversation = gone.conversation
        and lookups.earlier.message = gone.message
-- A result of another size, or a short one that differs at all, is news and not the same lookup.
where gone.call > lookups.earlier.call and gone.call <= lookups.call
    and abs(lookups.chars - lookups.earlier.chars) <= 0.1 * lookups.chars
    and (lookups.short_text = lookups.earlier.short_text) is not false
group by lookups.run_id, lookups.call, lookups.name, lookups.arguments, lookups.earlier
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy
from tool_runs
