-- One row per run and question on an instruction that `rotwatch review` can ask a reader.
select distinct
    run_id,
    question,
    text,
    instruction
from stg_instruction_questions
