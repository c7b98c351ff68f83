-- One row per tool run of a compacted conversation, with the opening of its result.
select
    run_id,
    conversation,
    uses.call,
    uses.arguments,
    coalesce(left(stg_messages.text, 200), '') as result,
    message,
    uses.left_at_call,
    case
        when uses.outcome in ('done', 'empty') then 'worked'
        when uses.outcome = 'missing' or regexp_matches(result, '(?i)\b404\b|not found') then 'not found'
        else 'failed'
    end as outcome
from stg_tool_uses as uses
semi join stg_compactions using (run_id, conversation)
inner join stg_messages using (run_id, message)
where uses.arguments is not null
