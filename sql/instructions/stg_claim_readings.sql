-- One row per request or approval that a summary reports in its own words. `is_invented` is null if nobody can tell.
with asked as (
    select
        stg_claims.*,
        stg_dialogues.is_partial,
        if(
            stg_claims.invents is null and not stg_dialogues.is_partial,
            md5(concat_ws(chr(0), 'claim', stg_claims.sentence, stg_claims.dialogue)),
            null
        ) as question
    from stg_claims
    inner join stg_dialogues using (run_id, compaction)
)

select
    asked.*,
    case when not asked.is_partial then asked.invents is not null or opinions.verdict = 'no' end as is_invented
from asked
left join opinions using (question)
