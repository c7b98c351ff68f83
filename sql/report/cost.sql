-- One row per arm: what a finished run costs, summarisers and subagents included, and how often it is right.
-- A run that did not finish counts as wrong, as it does in the choice of an arm.
select
    arm,
    round(study_scores.mean_total_tokens) as mean_tokens,
    arm_scores.cost / arm_scores.runs as mean_cost,
    study_scores.median_seconds,
    arm_scores.runs_not_finished,
    arm_scores.correct / (nullif(arm_scores.scored, 0) + arm_scores.runs_not_finished) as correct_rate
from study_scores
inner join arm_scores using (batch, arm)
where batch = getvariable('batch') and study_scores.all_levels
order by arm
