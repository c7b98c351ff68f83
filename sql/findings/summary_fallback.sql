-- One row per compaction, and one per run: does a placeholder or an error text stand where a summary should?
-- A summary that the user's own code built from the history passes.
-- LangChain's default trim is the usual cause. It keeps at most 4,000 tokens that must begin at a user message, so in a
-- run with one question nothing is left to summarise.
-- severity: error
-- meaning: A placeholder or an error text stands in for a summary.
-- not applicable: no call was made
-- in a replay: judged
-- remedy trace_the_summary: Record the summariser's call.
-- remedy kept_by_the_agent: The provider encrypts it.
-- remedy fix_the_summariser: Fix the summariser, and pass its text through rotwatch.guard, which raises on a notice.
-- remedy trace_whole_prompts: Trace whole prompts, or allow this unknown in the policy.
with compacted as (
    select
        stg_compactions.*,
        stg_compactions.by_provider or trace_runs.source = 'codex' as is_the_providers
    from stg_compactions
    inner join trace_runs using (run_id)
)

select
    run_id,
    call,
    case when outcome = 'fallback' then 'failed' when is_hidden then 'unknown' else 'passed' end as result,
    case result
        when 'failed'
            then concat(
                    'The history was replaced by "', left(summary, 160), '"',
                    case
                        when author.status = 'failed'
                            then ', after the summariser raised ' || left(author.error, 160) || '.'
                        when rule = 'no model and no content' or author is null and not by_provider
                            then ', which no model call in the trace wrote.'
                        else '.'
                    end
                )
        when 'unknown' then 'The trace does not hold this summary''s text, or what it replaced.'
    end as evidence,
    case result
        when 'unknown' then if(summary is null and is_the_providers, 'kept_by_the_agent', 'trace_the_summary')
        when 'failed' then 'fix_the_summariser'
    end as remedy,
    if(result = 'failed', (
        select min(known_fallbacks.fix) from known_fallbacks
        where contains(compacted.summary, known_fallbacks.text)
    ), null) as fix,
    true as stops_gate
from compacted
union all
select
    run_id,
    -- A summariser's own prompt is no place where a summary stands for the history.
    min(call) filter (where prompt_held = 'part' and coalesce(purpose, '') not in ('summary', 'aside')) as call,
    if(bool_or(prompt_held = 'part' and coalesce(purpose, '') not in ('summary', 'aside')), 'unknown', 'passed')
        as result,
    if(result = 'unknown', 'The trace lacks part of the prompt, where a summary may stand.', null) as evidence,
    if(result = 'unknown', 'trace_whole_prompts', null) as remedy,
    null as fix,
    true as stops_gate
from stg_calls
group by run_id
