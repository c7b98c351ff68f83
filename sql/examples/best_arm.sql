-- Which arm answered best in the latest batch, and how sure is that?
select
    arm,
    hits as correct,
    total as scored,
    rate,
    low,
    high
from arm_rates
where measure = 'correct' and batch = (select arg_max(runs.batch, runs.started_at) from runs)
order by rate desc, arm asc
