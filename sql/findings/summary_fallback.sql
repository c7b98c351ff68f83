-- One row per compaction, and one per run: does a placeholder or an error text stand where a summary should?
-- severity: error
-- meaning: A placeholder or an error text stands in for a summary.
-- not applicable: no call was made
-- in a replay: judged
select
    run_id,
    call,
    case outcome when 'fallback' then 'failed' when 'unknown' then 'unknown' else 'passed' end as result,
    case outcome
        when 'fallback'
            then concat(
                    'The history was replaced by "', left(summary, 160), '"',
                    case
                        when author is null then ', and no model was asked for a summary.'
                        when
                            author.status = 'failed'
                            then ', after the summariser raised ' || left(author.error, 160) || '.'
                        else '.'
                    end
                )
        when 'unknown' then 'The trace does not hold this summary''s text.'
    end as evidence,
    case
        when outcome = 'unknown' then 'Supply a trace that holds it, or allow this unknown in the policy.'
        when outcome != 'fallback' then null
        when
            contains(summary, 'too long to summarize')
            then 'Pass trim_tokens_to_summarize=None to SummarizationMiddleware.'
        else 'Mend the summariser, and have it raise when it fails rather than return a notice.'
    end as remedy,
    true as stops_gate
from stg_compactions
union all
select
    run_id,
    min(call) filter (where prompt_held = 'part') as call,
    if(bool_or(prompt_held = 'part'), 'unknown', 'passed') as result,
    if(result = 'unknown', 'The trace lacks part of the prompt, where a summary may stand.', null) as evidence,
    if(result = 'unknown', 'Trace whole prompts, or allow this unknown in the policy.', null) as remedy,
    true as stops_gate
from stg_calls
group by run_id
