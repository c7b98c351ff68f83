-- After `rotwatch import` and `rotwatch replay --guard`: of the names and numbers that a summary dropped and the agent
-- went on to use, how many does the guard put back? A path counts by its file's name.
with summaries as (
    select
        coalesce(runs.derived_from, run_id) as run_id,
        compactions.summary,
        row_number() over (partition by run_id order by compactions.compaction) as place,
        compactions.compaction,
        runs.source = 'replay' as is_guarded
    from compactions
    inner join runs using (run_id)
    where compactions.messages_replaced > 0
),

pairs as (
    select
        run_id,
        original.compaction,
        guarded.summary[length(original.summary) + 1:] as added
    from summaries as original
    inner join summaries as guarded using (run_id, place)
    where guarded.is_guarded and not original.is_guarded and starts_with(guarded.summary, original.summary)
)

select
    run_id,
    compaction,
    length(any_value(added)) as characters_added,
    count(value) as used_later,
    count(*) filter (where contains(added, split_part(value, '/', -1))) as put_back
from pairs
left join (from found_facts where missed and used) using (run_id, compaction)
group by all
