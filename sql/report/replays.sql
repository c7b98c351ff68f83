-- One row per replayed arm, and per arm that one was made from: what a summary costs and what it keeps.
-- Only finished replays count, and of an original arm only the runs behind them.
with replays as (
    select * from runs
    where batch = getvariable('batch') and source = 'replay' and status = 'finished'
),

chosen as (
    select * from run_metrics
    where batch = getvariable('batch')
        and run_id in (select unnest([replays.run_id, replays.derived_from]) from replays)
),

spent as (
    select
        chosen.arm,
        -- A fallback that asked no model cost nothing. Any other summary with no call in the trace is unknown.
        if(
            compactions.summarizer_call is null and compactions.outcome = 'fallback',
            0,
            calls.sent_tokens + calls.output_tokens
        ) as tokens
    from chosen
    inner join compactions using (run_id)
    left join calls on compactions.run_id = calls.run_id and compactions.summarizer_call = calls.call
),

costs as (
    select
        arm,
        count(*) as compactions,
        if(count(tokens) = count(*), round(avg(tokens)), null) as mean_tokens
    from spent
    group by arm
),

facts as (
    select
        arm,
        sum(kept)::bigint as kept,
        sum(kept + wrong + dropped + unknown + lost_to_fallback)::bigint as judged
    from chosen
    group by arm
)

select
    arm,
    costs.compactions,
    costs.mean_tokens,
    facts.kept,
    facts.judged,
    facts.kept / nullif(facts.judged, 0) as kept_rate
from costs
inner join facts using (arm)
order by arm
