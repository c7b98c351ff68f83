-- One row per written summary, and per request or approval that it reports and that the conversation may lack.
-- severity: warning
-- meaning: A summary reports a request or an approval that nobody gave.
-- not applicable: no summary was written
-- in a replay: judged
-- remedy quote_the_user: Have the summariser quote the user word for word, and tell it that tool results are not the
--     user's words.
-- remedy name_a_reader: Name a reader, as in: rotwatch check --reader ollama:NAME
with claims as (
    select * from stg_claim_readings
    where is_invented is not false and (invents is not null or not is_partial)
    qualify is_invented or row_number() over (partition by run_id, compaction, is_invented order by sentence) = 1
)

select
    run_id,
    stg_compactions.call,
    case when claims.sentence is null then 'passed' when claims.is_invented then 'failed' else 'unknown' end as result,
    case
        when claims.is_invented
            then format(
                    'Nobody gave this {}: "{}".',
                    coalesce(claims.invents, 'request or approval'), left(claims.sentence, 240)
                )
        when claims.is_partial then 'The trace lacks some of the user''s messages.'
        when result = 'unknown' then 'The summary reports requests or approvals in its own words.'
    end as evidence,
    case when claims.is_invented then 'quote_the_user' when not claims.is_partial then 'name_a_reader' end as remedy
from stg_compactions
left join claims using (run_id, compaction)
where stg_compactions.outcome = 'written'
