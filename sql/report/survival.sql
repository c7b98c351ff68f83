-- One row per arm and number of compactions: how many of the facts or instructions that met so many were still kept.
with followed as (
    select
        run_id,
        'facts' as subject,
        verdict,
        row_number() over (partition by run_id, fact_id order by compaction) as compactions
    from fact_verdicts
    union all
    select
        run_id,
        'instructions' as subject,
        verdict,
        row_number() over (partition by run_id, conversation, instruction order by compaction) as compactions
    from instruction_verdicts
    where compaction is not null
)

select
    followed.subject,
    runs.arm,
    followed.compactions,
    count(*) as followed,
    count(*) filter (where followed.verdict = 'kept') as kept,
    count(*) filter (where followed.verdict = 'unknown') as unknown,
    kept / count(*) as kept_rate
from followed
inner join runs using (run_id)
where runs.batch = getvariable('batch')
group by followed.subject, runs.arm, followed.compactions
order by followed.subject, runs.arm, followed.compactions
