-- One row per written summary and fact found, with nothing declared, in what it replaced or in the summary itself.
-- A good summary drops most of these. `missed` marks the dropped ones that the agent then fetched again or used.
select
    run_id,
    compaction,
    kind,
    label,
    value,
    case
        when message is null then 'unsourced'
        when span_start is null then 'dropped'
        else 'kept'
    end as verdict,
    message,
    stated,
    span_start,
    span_end,
    fetched_in is not null as fetched_again,
    used_in is not null as used,
    verdict = 'dropped' and (fetched_again or used) as missed
from stg_found
-- A summary may also quote a message that it did not replace, which is neither a loss nor an invention.
where message is not null or not is_elsewhere
order by run_id, compaction, kind, value, label
