-- One row per row of stg_instruction_points: what the rules make of the prompt there, and what a reader could read.
with limits as (
    select
        -- Shares of an instruction's key words: enough to be the same matter, and enough that it may be.
        0.5 as same_matter,
        0.25 as may_be_the_matter,
        -- In a longer summary, or one with more rules, a rule in wholly other words is more likely another rule.
        2 as few_rules,
        1200 as short_summary
),

held as (
    select
        points.run_id,
        points.conversation,
        points.instruction,
        points.step,
        texts.message,
        texts.voice,
        texts.is_hidden,
        texts.voice like '%summary' as is_summary
    from (select * exclude (message) from stg_instruction_points) as points
    inner join stg_presence using (run_id, conversation)
    inner join stg_instruction_texts as texts using (run_id, conversation, message)
    where points.step between stg_presence.first_step and stg_presence.last_step
),

weighed as (
    select
        held.*,
        said.sentence,
        said.share,
        said.is_verbatim,
        said.mood != 'report' and said.share >= limits.same_matter
        and (said.shared > 1 or said.share = 1) as is_same_matter,
        case
            when said.change is null and (said.is_verbatim or is_same_matter) then 'kept'
            -- Only a summary speaks for what it replaced. Other messages can keep an instruction, and not change it.
            when
                not held.is_summary
                then if(is_same_matter and said.change = 'unclear' and held.voice != 'assistant', 'unknown', null)
            when is_same_matter and said.change != 'unclear' then 'wrong'
            when is_same_matter or said.share = 1 and said.shared > 2 then 'unknown'
            when said.mood != 'report' and said.share >= limits.may_be_the_matter
                and (said.shared > 1 or said.mood = 'rule' or len(summaries.rules) <= limits.few_rules) then 'unknown'
        end as verdict
    from held
    inner join stg_restatements as said using (run_id, conversation, instruction, message)
    left join stg_instruction_summaries as summaries using (run_id, message)
    cross join limits
),

nearest as (
    select * from weighed
    where verdict is not null
    -- A summary that both changes an instruction and keeps it goes by its closer sentence.
    qualify row_number() over (
            partition by run_id, conversation, instruction, step
            order by
                verdict = 'kept' and (is_verbatim or not is_summary) desc, verdict = 'unknown' asc, share desc,
                verdict asc, message asc, sentence asc
        ) = 1
),

explained as (
    select
        run_id,
        message,
        list(distinct sentence) as sentences
    from weighed
    where verdict in ('kept', 'wrong')
    group by all
),

unexplained as (
    select
        run_id,
        message,
        len(list_filter(summaries.rules, lambda rule: not list_contains(coalesce(explained.sentences, []), rule)))
            as rules
    from stg_instruction_summaries as summaries
    left join explained using (run_id, message)
),

doubts as (
    select
        run_id,
        held.conversation,
        held.instruction,
        held.step,
        bool_or(held.is_hidden and held.voice not in ('tool', 'assistant')) as is_hidden,
        bool_or(held.is_summary and stg_compactions.outcome is distinct from 'fallback') as has_a_summary,
        bool_or(summaries.is_foreign and stg_compactions.outcome is distinct from 'fallback') as is_foreign,
        bool_or(unexplained.rules between 1 and limits.few_rules and summaries.chars <= limits.short_summary)
            as has_a_rule_in_other_words,
        list(message order by message) filter (where held.is_summary) as summary_messages
    from held
    left join stg_instruction_summaries as summaries using (run_id, message)
    left join unexplained using (run_id, message)
    left join stg_compactions using (run_id, conversation, message)
    cross join limits
    group by all
)

select
    points.* exclude (is_foreign, is_the_systems),
    case
        when nearest.verdict = 'kept' and nearest.is_verbatim then 'kept'
        when doubts.is_hidden or doubts.is_foreign or (points.is_foreign and doubts.has_a_summary) then 'unknown'
        else coalesce(nearest.verdict, if(doubts.has_a_rule_in_other_words, 'unknown', 'dropped'))
    end as verdict,
    nearest.sentence as stated,
    if(doubts.is_hidden, null, list_distinct(list_append(doubts.summary_messages, nearest.message))) as to_read
from stg_instruction_points as points
left join nearest using (run_id, conversation, instruction, step)
left join doubts using (run_id, conversation, instruction, step)
-- A system prompt that was only sent again, with a new time in it, never left.
where not coalesce(points.is_the_systems and nearest.voice = 'system' and nearest.is_verbatim, false)
