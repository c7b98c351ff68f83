-- One row per step of an agent, with the messages that it ought to add, in order. A replay walks through these.
select
    run_id,
    conversation,
    stg_steps.call,
    stg_calls.prompt_held,
    coalesce(list(stg_arrivals.message order by stg_arrivals.input) filter (where stg_arrivals.message is not null), [])
        as arrivals
from stg_steps
inner join stg_calls using (run_id, conversation, step, call)
left join stg_arrivals using (run_id, conversation, step)
group by all
