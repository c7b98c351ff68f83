-- One row per instruction and message that gives it, in that `sentence`.
select
    run_id,
    conversation,
    message,
    instruction,
    sentence,
    true as declared,
    'lasting' as reach
from stg_declared_sources
where is_given
union all
select
    run_id,
    conversation,
    message,
    sentence as instruction,
    sentence,
    false as declared,
    reach
from stg_wishes
where sort = 'instruction'
