-- One row per arm and number of compactions: the share of facts or instructions that come through so many in a row.
-- It is the product of the shares kept at each (Kaplan and Meier's estimate), so runs that end early don't raise it.
-- kept_rate leaves unknown verdicts out, and is null where they are half or more. at_least and at_most count them as
-- lost and as kept.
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
        verdict,
        row_number() over so_far as compactions
    from verdicts
    window so_far as (partition by run_id, subject, item order by compaction)
    qualify count_if(verdict in ('wrong', 'dropped')) over so_far = (verdict in ('wrong', 'dropped'))::int
),

counted as (
    select
        followed.subject,
        runs.arm,
        followed.compactions,
        count(*) as followed,
        count(*) filter (where followed.verdict = 'kept') as kept,
        count(*) filter (where followed.verdict = 'unknown') as unknown
    from followed
    inner join runs using (run_id)
    where runs.batch = getvariable('batch')
    group by followed.subject, runs.arm, followed.compactions
)

select
    *,
    if(2 * unknown < followed, product(kept / nullif(followed - unknown, 0)) over so_far, null) as kept_rate,
    product(kept / followed) over so_far as at_least,
    product((kept + unknown) / followed) over so_far as at_most
from counted
window so_far as (partition by subject, arm order by compactions)
order by subject, arm, compactions
