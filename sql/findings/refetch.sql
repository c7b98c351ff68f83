-- One row per repeated lookup, and one per run with tools: was it repeated after its result left the prompt?
with lookups as (
    select
        run_id,
        trace_tool_results.conversation,
        trace_tool_results.call,
        trace_tool_results.name,
        trace_tool_results.arguments,
        message,
        length(stg_messages.text) as chars,
        if(chars < 100, stg_messages.text, null) as short_text,
        lag(struct_pack(message, call := trace_tool_results.call, chars := chars, short_text := short_text)) over (
            partition by
                run_id, trace_tool_results.conversation, trace_tool_results.name, list_sort(list_transform(
                    json_keys(trace_tool_results.arguments),
                    lambda name: name || '=' || (trace_tool_results.arguments -> name)
                ))
            order by trace_tool_results.tool_run
        ) as earlier
    from trace_tool_results
    inner join stg_messages using (run_id, message)
    -- A tool that acts, rather than looks something up, is run again for its effect.
    where not stg_messages.is_error
        and not regexp_matches(trace_tool_results.name, '(?i)write|edit|compact|todo|sleep|wait|exec|bash|shell|^run')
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
from trace_tool_results
