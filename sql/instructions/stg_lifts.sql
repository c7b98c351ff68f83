-- One row per message that gave an instruction, and later turn in which the user may have taken it back.
-- Wording alone suggests that. It takes a reader to confirm it.
with asked as (
    select
        *,
        md5(concat_ws(chr(0), 'lift', instruction, text)) as question
    from stg_later_words
)

select
    asked.*,
    coalesce(opinions.verdict = 'yes', asked.is_plain) as is_lifted,
    coalesce(opinions.verdict = 'yes', false) as is_confirmed
from asked
left join opinions using (question)
