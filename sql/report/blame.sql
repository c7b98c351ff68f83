-- One row per arm and cause of a wrong answer.
select
    arm,
    cause,
    wrong_answers,
    case
        when cause = 'unknown' then 'unknown'
        when cause in ('in_plain_sight', 'never_looked_up') then 'not lost'
        else 'lost'
    end as facts
from arm_blame
where batch = getvariable('batch')
order by arm asc, wrong_answers desc, cause asc
