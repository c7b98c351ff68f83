-- One row per written summary and fact found, with nothing declared, in what it replaced or in the summary itself.
-- A good summary drops most of these. `missed` marks the dropped ones that the agent then fetched again or used.
-- Where the trace lacks part of the history, a fact with no source in it has a null verdict.
-- Public.
with incomplete as (
    select run_id from conversations
    where start_missing
    union
    select run_id from stg_calls
    where prompt_held = 'part'
    union
    select run_id from stg_messages
    where role in ('user', 'tool') and text is null
),

replays as (
    select run_id from trace_runs
    where source = 'replay'
)

select
    run_id,
    compaction,
    kind,
    label,
    value,
    case
        when message is null then if(run_id in (select incomplete.run_id from incomplete), null, 'unsourced')
        when span_start is null then 'dropped'
        else 'kept'
    end as verdict,
    message,
    stated,
    span_start,
    span_end,
    -- No agent went on from a replayed summary.
    if(replays.run_id is null, fetched_in is not null, null) as fetched_again,
    if(replays.run_id is null, used_in is not null, null) as used,
    message is not null and span_start is null and (fetched_again or used) as missed
from stg_found
left join replays using (run_id)
-- A summary may also quote a message that it did not replace, which is neither a loss nor an invention.
-- Nor is the name of a tool that ran.
where message is not null or not (is_elsewhere or (run_id, value) in (select (run_id, name) from tool_runs))
order by run_id, compaction, kind, value, label
