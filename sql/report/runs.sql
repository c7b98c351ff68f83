-- One row per run, those that matter most first: each arm's worst run of every sort of trouble, then its next worst.
with undecided as (
    select
        run_id,
        count(*) as unknown_checks
    from checks
    where stops_gate
    group by run_id
),

lost as (
    select
        run_id,
        count(*) as losses
    from losses
    group by run_id
),

-- Where a summary or the run's end is not in the trace, finding no loss shows nothing.
unread as (
    select run_id from checks
    where kind = 'summary_fallback' and result = 'unknown'
),

all_calls as (
    select
        run_id,
        count(*) as calls,
        max(sent_tokens) filter (where role in ('main', 'subagent')) as peak_context
    from calls
    group by run_id
),

untitled as (
    select run_id from runs
    where coalesce(task, '') = '' or ends_with(task, '…')
),

-- A message that opens with a tag is usually a program's.
openings as (
    select
        run_id,
        arg_min(left(messages.text, 400), messages.message) as opening,
        arg_min(right(messages.text, 60), messages.message) as closing
    from messages
    semi join untitled using (run_id)
    where messages.role = 'user' and regexp_matches(messages.text, '^\s*[^<\s]')
    group by run_id
),

named as (
    select
        runs.*,
        trim(regexp_replace(coalesce(nullif(runs.task, ''), openings.opening, 'Untitled run'), '\s+', ' ', 'g'))
            as words,
        if(length(words) > 120, regexp_replace(left(words, 120), ' [^ ]{0,40}$', '') || '…', words)
        || if(runs.repeat > 1, format(' (repeat {})', runs.repeat), '') as name,
        trim(regexp_replace(openings.closing, '^\S*|\s+', ' ', 'g')) as ending,
        strftime(runs.started_at, '%b %-d, %H:%M') as start
    from runs
    left join openings using (run_id)
    where runs.batch = getvariable('batch')
),

listed as (
    select
        run_id,
        runs.arm,
        case
            when count(*) over (partition by runs.arm, runs.name) = 1 then runs.name
            when ends_with(runs.name, '…')
                and count(runs.ending) over (partition by runs.arm, runs.name, runs.ending) = 1
                then format('{} {}', runs.name, runs.ending)
            when count(runs.start) over (partition by runs.arm, runs.name, runs.start) = 1
                then format('{} ({})', runs.name, runs.start)
            else format('{} (run {})', runs.name, run_id)
        end as title,
        runs.thread_id,
        row_number() over (partition by runs.arm, runs.thread_id order by runs.started_at, run_id) as thread_place,
        case
            when runs.status != 'finished' then runs.status
            when runs.correct then 'correct'
            when not runs.correct then 'incorrect'
            else 'unscored'
        end as outcome,
        blame.cause,
        coalesce(all_calls.calls, 0) as calls,
        all_calls.peak_context,
        run_metrics.compactions,
        run_metrics.kept,
        run_metrics.wrong,
        run_metrics.dropped,
        run_metrics.unknown,
        run_metrics.lost_to_fallback,
        coalesce(instruction_counts.instructions_lost, 0) as instructions_lost,
        coalesce(lost.losses, if(unread.run_id is null, 0, null)) as losses,
        run_metrics.cost,
        round(runs.seconds, 2) as seconds,
        coalesce(raised.errors, []) as errors,
        coalesce(raised.warnings, []) as warnings,
        coalesce(undecided.unknown_checks, 0) as unknown_checks
    from named as runs
    inner join run_metrics using (run_id)
    left join raised_kinds as raised using (run_id)
    left join undecided using (run_id)
    left join blame using (run_id)
    left join instruction_counts using (run_id)
    left join lost using (run_id)
    left join unread using (run_id)
    left join all_calls using (run_id)
),

ranked as (
    select
        *,
        row_number() over (
            partition by arm, outcome, cause, errors, warnings, wrong > 0, dropped > 0, losses > 0
            order by losses desc, wrong + dropped desc, peak_context desc, run_id asc
        ) as turn,
        len(errors) + wrong + dropped + coalesce(losses, 0) + instructions_lost > 0
        or outcome not in ('correct', 'unscored') as in_trouble
    from listed
)

select * exclude (turn)
from ranked
order by in_trouble or turn = 1 desc, turn asc, in_trouble desc, len(errors) desc, arm asc, run_id asc
