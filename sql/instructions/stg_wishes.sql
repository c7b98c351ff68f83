-- One row per sentence of a message that left the prompt, and its `sort`: instruction, request or neither.
-- A reader sorts a user's sentences. Where none has, only unmistakable wording makes an instruction.
with asked as (
    select
        *,
        md5('sentence' || chr(0) || sentence || chr(0) || context) as question
    from stg_sentences
    -- A sentence that gives a declared instruction is not found as another.
    where not exists (
            select 1 from stg_mentions as mentions
            where mentions.run_id = stg_sentences.run_id and mentions.message = stg_sentences.message
                and contains(mentions.sentence, stg_sentences.sentence)
        )
)

select
    asked.* replace (coalesce(asked.reach, 'lasting') as reach),
    coalesce(opinions.verdict, if(asked.reach is null, null, 'instruction')) as sort
from asked
left join opinions using (question)
