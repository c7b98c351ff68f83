-- One row per compaction. `tokens_before` is what the call would have sent without it.
-- Empty without: stg_compactions.
-- Public.
with replaced as (
    select
        run_id,
        departures.compaction,
        count(*) as messages,
        sum(stg_estimates.fine) as fine
    from departures
    inner join stg_estimates using (run_id, message)
    where departures.compaction is not null
    group by all
),

sizes as (
    select
        run_id,
        call,
        sent_tokens,
        prompt_held,
        fine,
        fine_rate
    from stg_delivery
)

select
    stg_compactions.run_id,
    stg_compactions.compaction,
    stg_compactions.conversation,
    stg_compactions.call,
    stg_compactions.outcome,
    stg_compactions.effective,
    case
        when replaced.messages is not null
            then round(coalesce(
                    before_it.sent_tokens + greatest(
                        (after_it.fine - stg_estimates.fine + replaced.fine - before_it.fine) * after_it.fine_rate,
                        -- A transcript's own notices leave with the history, and are not among what was replaced.
                        if(before_it.prompt_held = 'whole', null, 0)
                    ),
                    after_it.sent_tokens + (replaced.fine - stg_estimates.fine) * after_it.fine_rate
                ))::bigint
    end as tokens_before,
    after_it.sent_tokens as tokens_after,
    replaced.messages as messages_replaced,
    stg_compactions.author.call as summarizer_call,
    stg_compactions.message,
    stg_compactions.summary,
    compaction_costs.cost,
    compaction_costs.is_estimate as cost_is_estimate
from stg_compactions
inner join stg_estimates using (run_id, message)
inner join compaction_costs using (run_id, compaction)
left join replaced using (run_id, compaction)
inner join sizes as after_it on stg_compactions.run_id = after_it.run_id and stg_compactions.step_call = after_it.call
left join sizes as before_it
    on stg_compactions.run_id = before_it.run_id and stg_compactions.previous_call = before_it.call
order by stg_compactions.run_id, stg_compactions.compaction
