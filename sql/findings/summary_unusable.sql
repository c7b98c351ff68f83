-- One row per compaction that is not a fallback: is its summary empty, cut short or not a summary?
-- severity: error
-- meaning: A summary is empty, cut short or not a summary.
-- not applicable: no summary was written
-- in a replay: judged
select
    run_id,
    call,
    case outcome when 'unusable' then 'failed' when 'written' then 'passed' else 'unknown' end as result,
    case outcome
        when 'unusable'
            then concat(
                    'The summary is ', fault, ' (finish reason ' || author.finish_reason || ')',
                    ': "' || nullif(left(summary, 160), '') || '"', '.'
                )
        when 'unknown' then 'The trace does not hold this summary''s text.'
    end as evidence,
    case
        when outcome != 'unusable' then null
        when fault = 'cut short' then 'Raise the summariser''s output limit (num_predict or max_tokens).'
        when fault in ('empty', 'only reasoning or tool markup')
            then 'Turn the summariser''s reasoning off or raise its output limit, and bind no tools to it.'
        else 'Pass a more capable model as summarizer=, or reword summary_prompt.'
    end as remedy
from stg_compactions
where outcome != 'fallback'
