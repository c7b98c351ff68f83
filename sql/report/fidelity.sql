-- One row per arm and verdict on a needed fact, out of all that its compactions replaced, fallbacks included.
-- An arm with nothing to judge has one row with no verdict.
with counted as (
    select
        arm,
        runs,
        runs_not_finished,
        silent_fallbacks as fallbacks,
        kept + wrong + dropped + unknown + lost_to_fallback as judged,
        unnest(['kept', 'wrong', 'dropped', 'lost_to_fallback', 'unknown']) as verdict,
        unnest([kept, wrong, dropped, lost_to_fallback, unknown]) as facts,
        unnest(range(5)) as place
    from arm_scores
    where batch = getvariable('batch')
)

select
    arm,
    if(judged > 0, verdict, null) as verdict,
    facts,
    judged,
    facts / nullif(judged, 0) as rate,
    runs,
    runs_not_finished,
    fallbacks
from counted
where facts > 0 or (judged = 0 and place = 0)
order by arm, place
