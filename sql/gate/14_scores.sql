-- One row per arm with runs: how many of its answers were right, against the policy's floor.
-- A control is meant to go wrong, so only a floor of its own holds for it.
create temporary view gate_scores as
with scores as (
    select
        arm,
        count(*) filter (where correct) as correct,
        count(correct) as scored,
        count(*) filter (where correct is null) as unscored
    from runs
    where status = 'finished'
    group by arm
)

select
    arm,
    gate_arms.facts,
    gate_arms.dropped,
    gate_arms.wrong,
    gate_arms.unknown,
    scores.correct,
    scores.unscored,
    coalesce(scores.scored, 0) as scored,
    gate_arms.control != [] as is_control,
    if(is_control and not list_contains(gate_arms.own_keys, 'min_correct_rate'), null, gate_arms.min_correct_rate)
        as minimum,
    scores.correct / nullif(scores.scored, 0) as rate,
    round(rate, 4) as rounded_rate,
    coalesce(minimum > 0, false) as has_floor,
    has_floor and rate is not null as is_measured,
    is_measured and rate >= minimum and scores.correct / (scores.scored + scores.unscored) < minimum as undecided,
    not is_control and minimum is null and coalesce(rate = 0, false) as all_wrong,
    not is_control and gate_arms.max_dropped_rate is null and gate_arms.dropped + gate_arms.wrong > 0
    and gate_arms.dropped + gate_arms.wrong + gate_arms.unknown = gate_arms.facts as none_kept
from gate_arms
left join scores using (arm)
where gate_arms.runs > 0
order by arm;
