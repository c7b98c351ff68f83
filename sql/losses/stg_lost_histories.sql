-- One row per usable summary that keeps only the task, or covers only the end of a long history.
select
    run_id,
    compaction,
    min(departures.message) as message,
    format('{} message(s), of {:,} characters in all', count(*), stg_compactions.replaced_chars) as text,
    if(
        stg_compactions.covers = 'only the task',
        'The summary restates the task, and holds no figure, name or identifier of the work on it.',
        'The summary covers only the end of this history.'
    ) as evidence
from stg_compactions
inner join departures using (run_id, compaction)
where stg_compactions.covers is not null
group by run_id, compaction, stg_compactions.covers, stg_compactions.replaced_chars
