-- One row per compaction that is not a fallback: is its summary empty, cut short or not a summary?
-- Empty without: stg_compactions.
-- A finish reason that knowledge/finish_reasons.toml does not know to be normal leaves the result unknown.
-- severity: error
-- meaning: A summary is empty, cut short or not a summary.
-- not applicable: there was no summary, or only a fallback
-- in a replay: judged
-- remedy read_the_summary: Read the summary, and if it is sound, allow this unknown in the policy.
-- remedy name_a_reader: Name a reader, as in: rotwatch check --reader ollama:NAME
-- remedy raise_output_limit: Raise the summariser's output limit, such as max_tokens.
-- remedy pass_on_the_whole_reply: Pass on the summariser's whole reply, and ask it for a shorter one.
-- remedy turn_reasoning_off: Turn the summariser's reasoning off or raise its output limit, and bind no tools to it.
-- remedy improve_summarizer: Have a more capable model summarise, or reword its instructions.
select
    run_id,
    call,
    case outcome when 'unusable' then 'failed' when 'written' then 'passed' else 'unknown' end as result,
    case
        when outcome = 'unusable'
            then concat(
                    'The summary is ', rule, ' (finish reason ' || finish_reason || ')',
                    ': "' || nullif(left(summary, 160), '') || '"', '.'
                )
        when is_hidden then 'The trace does not hold this summary''s text, or what it replaced.'
        when rule = 'unknown finish reason'
            then 'The summariser stopped with "' || left(finish_reason, 80) || '", which is not known to be normal.'
        when outcome = 'unknown'
            then 'Too little shows that this is a summary of what it replaced: "' || left(summary, 160) || '".'
    end as evidence,
    case
        when outcome = 'written' or is_hidden then null
        when outcome = 'unknown' then if(question is null, 'read_the_summary', 'name_a_reader')
        when rule = 'cut short' then 'raise_output_limit'
        when rule = 'cut by the harness' then 'pass_on_the_whole_reply'
        when rule in ('empty', 'only reasoning or tool markup') then 'turn_reasoning_off'
        else 'improve_summarizer'
    end as remedy,
    case
        when outcome != 'unusable' or rule in ('empty', 'only reasoning or tool markup', 'cut by the harness') then null
        -- Remedies are chosen by the agent's provider, which need not be the summariser's.
        when rule = 'cut short' then if(author.provider = provider, 'raise_summary_output_limit', null)
        when is_marked then 'improve_summarizer'
    end as fix,
    -- A hidden summary already stops the gate as an unknown summary_fallback.
    not is_hidden as stops_gate
from stg_compactions
where outcome != 'fallback'
