-- One row per run and question that the rules left open, with the opinion that the run was judged with, if any.
-- A run is judged again when one of these opinions changes. The kinds, and their verdicts besides `unknown`:
--   fact, instruction: does `text` still give `subject`? kept, wrong or dropped. A fact is JSON.
--   task: does `text` still state the request `subject`? kept or dropped.
--   sentence: what is `subject`, in the user's message `text`? instruction, request or neither.
--   lift: does the user's `text` take back the instruction `subject`? yes or no.
--   claim: does the conversation `text` bear out the summary's sentence `subject`? yes or no.
--   summary: is `text` a summary at all? yes or no.
with in_doubt as (
    select * from stg_instruction_readings
    where verdict != 'kept'
),

asked as (
    select
        run_id,
        question,
        'fact' as kind,
        fact as subject,
        summary as text
    from stg_ruled_facts
    where question is not null
    union
    select
        run_id,
        question,
        'instruction' as kind,
        instruction as subject,
        text
    from stg_instruction_readings
    where question is not null
    union
    select
        run_id,
        question,
        'instruction' as kind,
        instruction as subject,
        sentence as text
    from stg_declared_sources
    where question is not null
    union
    select
        run_id,
        question,
        'task' as kind,
        request as subject,
        text
    from stg_task_readings
    where question is not null
    union
    select
        run_id,
        question,
        'task' as kind,
        text as subject,
        summary as text
    from stg_request_readings
    where question is not null
    union
    select
        run_id,
        question,
        'sentence' as kind,
        sentence as subject,
        context as text
    from stg_wishes
    where question is not null
    union
    select
        run_id,
        question,
        'lift' as kind,
        instruction as subject,
        text
    from stg_lifts
    semi join in_doubt using (run_id, conversation, message, instruction)
    where question is not null
    union
    select
        run_id,
        question,
        'claim' as kind,
        sentence as subject,
        dialogue as text
    from stg_claim_readings
    where question is not null
    union
    select
        run_id,
        question,
        if(request is null, 'summary', 'task') as kind,
        coalesce(request, '') as subject,
        summary as text
    from stg_compactions
    where question is not null
)

select
    asked.*,
    opinions.reader,
    opinions.verdict,
    opinions.stated
from asked
left join opinions using (question)
