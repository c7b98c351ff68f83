-- One row per declared instruction and message that gives it, or may. `is_given` is null until a reader has said.
with asked as (
    select
        *,
        if(is_quoted, null, md5(concat_ws(chr(0), 'instruction', instruction, sentence))) as question
    from stg_mentions
)

select
    asked.*,
    asked.is_quoted or opinions.verdict = 'kept' as is_given
from asked
left join opinions using (question)
