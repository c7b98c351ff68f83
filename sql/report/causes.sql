-- One row per arm in which anything went wrong: its gravest trouble that most runs have, in plain words.
with troubles as (
    select
        run_id,
        if(ruled_findings.severity = 'error', 1, 5) as weight,
        kind,
        finding_kinds.meaning as cause
    from ruled_findings
    inner join finding_kinds using (kind)
    where ruled_findings.severity != 'allowed'
    union all by name
    select
        run_id,
        1 as weight,
        if(status = 'failed', 'The agent crashed.', 'The run did not finish.') as cause
    from runs
    where status != 'finished'
    union all by name
    select
        run_id,
        if(blame.cause = 'unknown', 3, 2) as weight,
        'The answer was wrong' || case blame.cause
            when 'never_looked_up' then ', since the agent never looked up a fact that it needed.'
            when 'cut_by_provider' then ', since the provider cut the prompt.'
            when 'lost_to_fallback' then ', since a summary failed.'
            when 'dropped_by_summary' then ', since a summary dropped a needed fact.'
            when 'misstated_by_summary' then ', since a summary misstated a needed fact.'
            when 'offloaded_never_read' then ', since a needed fact was moved to a file and never read.'
            when 'removed_from_history' then ', since a needed fact was trimmed from the history.'
            when 'left_in_subagent' then ', since a subagent did not pass on a needed fact.'
            when 'instruction_lost' then ', since an instruction was lost.'
            when 'in_plain_sight' then ', though the model could see every needed fact.'
            else ', and the trace does not show why.'
        end as cause
    from blame
    union all by name
    select
        run_id,
        4 as weight,
        'A summary dropped or misstated a needed fact.' as cause
    from run_metrics
    where wrong + dropped > 0
    union all by name
    select
        run_id,
        5 as weight,
        'A compaction lost something that mattered.' as cause
    from losses
    union all by name
    select
        run_id,
        3 as weight,
        'The trace can''t tell whether context was lost.' as cause
    from checks
    where stops_gate
)

select
    runs.arm,
    troubles.cause,
    troubles.kind,
    troubles.weight = 1 as is_error,
    count(distinct run_id) as runs
from troubles
inner join runs using (run_id)
where runs.batch = getvariable('batch')
group by runs.arm, troubles.weight, troubles.cause, troubles.kind
qualify row_number() over (
        partition by runs.arm
        -- An error in two runs is not the main cause where a lost instruction made eight answers wrong.
        order by greatest(troubles.weight, 2) asc, count(distinct run_id) desc, troubles.weight asc, troubles.cause asc
    ) = 1
order by runs.arm
