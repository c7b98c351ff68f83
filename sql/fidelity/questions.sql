-- One row per run and question that the rules left open, with the opinion that the run was judged with, if any.
-- `subject` is an instruction, or a declared fact as JSON. A run is judged again when one of these opinions changes.
with asked as (
    select distinct
        run_id,
        question,
        'fact' as kind,
        fact as subject,
        summary as text
    from stg_ruled_facts
    where question is not null
    union all
    select
        run_id,
        question,
        'instruction' as kind,
        instruction as subject,
        text
    from instruction_questions
)

select
    asked.*,
    opinions.reader,
    opinions.verdict,
    opinions.stated
from asked
left join opinions using (question)
order by asked.run_id, asked.text, asked.question
