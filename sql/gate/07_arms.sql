-- One row per arm that is in the batch or named by the policy.
create temporary table gate_arms as
with metrics as (
    select
        arm,
        count(*) as runs,
        sum(compactions)::bigint as compactions,
        sum(effective_compactions)::bigint as effective_compactions,
        sum(kept + wrong + dropped + unknown)::bigint as facts,
        sum(wrong)::bigint as wrong,
        sum(dropped)::bigint as dropped,
        sum(unknown)::bigint as unknown
    from run_metrics
    group by arm
)

select
    gate_rules.*,
    metrics.wrong,
    metrics.dropped,
    metrics.unknown,
    coalesce(metrics.runs, 0) as runs,
    coalesce(metrics.compactions, 0) as compactions,
    coalesce(metrics.effective_compactions, 0) as effective_compactions,
    coalesce(metrics.facts, 0) as facts,
    coalesce(gate_rules.needs_summaries, false) and metrics.runs is not null as must_summarise,
    (select string_agg(present.arm, ', ' order by present.arm) from metrics as present) as arms_present
from gate_rules
left join metrics on gate_rules.arm = metrics.arm
order by gate_rules.arm;
