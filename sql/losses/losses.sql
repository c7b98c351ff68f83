-- One row per thing that a compaction lost and that mattered. `rank` counts from 1, the worst, in each compaction.
-- Public.
with found as (
    select * from stg_lost_results
    union all by name
    select * from stg_lost_signs
    union all by name
    select
        *,
        'history' as kind
    from stg_lost_histories
    union all by name
    select
        *,
        'instruction' as kind
    from stg_lost_instructions
    union all by name
    select
        *,
        'request' as kind
    from stg_lost_requests
    union all by name
    select
        *,
        'reference' as kind
    from stg_lost_references
    union all by name
    select
        *,
        'file' as kind
    from stg_forgotten_files
)

select
    run_id,
    compaction,
    row_number() over (
        partition by run_id, compaction
        order by
            list_position(
                ['history', 'action', 'instruction', 'request', 'reference', 'identifier', 'obstacle', 'file', 'value'],
                kind
            ),
            not found.declared, found.needed_at_call, found.message, found.text
    ) as rank,
    kind,
    left(found.text, 600) as text,
    found.message,
    needed_at_call,
    evidence,
    coalesce(found.remedy, case kind
        when 'history' then 'Show the summariser the whole history, and ask it for the findings so far.'
        when 'action' then 'Check for a duplicate, and have the summariser list what is already done.'
        when 'instruction' then 'Put it in the system prompt, or pass each summary through rotwatch.guard.'
        when 'request' then 'Ask for it again, and pass each summary through rotwatch.guard.'
        when 'reference' then 'Have the agent save lists that you will refer to in a file.'
        when 'file' then 'Have the summariser list every changed file.'
        else 'Keep the identifiers and values in use word for word, as rotwatch.guard does.'
    end) as remedy
from found
inner join stg_compactions using (run_id, compaction)
-- What a summary lacks is unknown if the trace does not hold it.
where not stg_compactions.is_hidden or kind = 'action'
order by run_id, compaction, rank
