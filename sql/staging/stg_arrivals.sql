-- One row per message that a step ought to send: an input, a tool's result, or the reply that requested it.
select
    stg_inputs.run_id,
    stg_inputs.conversation,
    stg_steps.step,
    stg_inputs.message,
    min(stg_inputs.source) as source,
    min(stg_inputs.input) as input
from stg_inputs
asof inner join stg_steps
    on stg_inputs.run_id = stg_steps.run_id
        and stg_inputs.conversation = stg_steps.conversation
        and stg_inputs.after_call < stg_steps.call
where stg_inputs.source != 'summarizer'
group by all
