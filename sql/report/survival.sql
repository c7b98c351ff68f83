-- One row per arm and number of compactions: of the facts or instructions that met so many, those kept by every one.
with verdicts as (
    select
        run_id,
        'facts' as subject,
        fact_id::text as item,
        compaction,
        verdict
    from fact_verdicts
    union all
    select
        run_id,
        'instructions' as subject,
        concat(conversation, ' ', instruction) as item,
        compaction,
        verdict
    from instruction_verdicts
    where compaction is not null
),

followed as (
    select
        run_id,
        subject,
        row_number() over so_far as compactions,
        bool_and(verdict = 'kept') over so_far as is_kept,
        bool_or(verdict in ('wrong', 'dropped')) over so_far as is_lost
    from verdicts
    window so_far as (partition by run_id, subject, item order by compaction)
)

select
    followed.subject,
    runs.arm,
    followed.compactions,
    count(*) as followed,
    count(*) filter (where followed.is_kept) as kept,
    count(*) filter (where not followed.is_kept and not followed.is_lost) as unknown,
    kept / count(*) as kept_rate
from followed
inner join runs using (run_id)
where runs.batch = getvariable('batch')
group by followed.subject, runs.arm, followed.compactions
order by followed.subject, runs.arm, followed.compactions
