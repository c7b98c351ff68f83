-- One row per row of stg_instruction_points: what the rules prove of the prompt there, and the question for a reader.
-- `is_stated` if the prompt has it word for word. A reader is then asked only whether a summary contradicts it.
-- Empty without: stg_instruction_points.
with points as (select * exclude (message) from stg_instruction_points),

traces as (select * exclude (step) from stg_instruction_traces),

held as (
    select
        points.run_id,
        points.conversation,
        points.instruction,
        points.step,
        texts.message,
        texts.voice,
        texts.voice like '%summary' as is_summary,
        texts.is_hidden and texts.voice not in ('tool', 'assistant') as is_hidden,
        -- What stands in for a summary that failed restates nothing.
        if(texts.is_fallback and traces.verdict = 'far', null, traces.verdict) as verdict,
        traces.sentence,
        traces.rivals
    from points
    inner join stg_presence using (run_id, conversation)
    inner join stg_instruction_texts as texts using (run_id, conversation, message)
    left join traces using (run_id, conversation, instruction, message)
    where points.step between stg_presence.first_step and stg_presence.last_step
),

weighed as (
    select
        run_id,
        conversation,
        instruction,
        step,
        bool_or(is_hidden) as is_hidden,
        bool_or(verdict = 'kept' and voice = 'system') as is_in_the_system_prompt,
        min(sentence) filter (where verdict = 'wrong') as changed,
        arg_min(sentence, message) filter (where verdict = 'kept') as quoted,
        list_sort(
            list({ 'message': message, 'sentence': if(is_summary, null, sentence), 'is_whole': is_summary })
            filter (where verdict in ('near', 'far'))
        ) as candidates,
        string_agg(rivals, chr(10) order by message) filter (where is_summary and rivals is not null) as rivals
    from held
    group by all
),

-- Many instructions have the same summary as their one candidate, so each text is put together once.
candidate_sets as (
    select distinct
        run_id,
        conversation,
        candidates
    from weighed
),

parts as (
    select
        *,
        unnest(candidates) as part
    from candidate_sets
),

candidate_texts as (
    select
        run_id,
        conversation,
        parts.candidates,
        string_agg(if(parts.part.is_whole, texts.text, parts.part.sentence), chr(10) order by texts.message)
            as words
    from parts
    inner join stg_instruction_texts as texts using (run_id, conversation)
    where parts.part.message = texts.message
    group by all
)

select
    points.* exclude (is_the_systems),
    points.is_held or weighed.quoted is not null as is_stated,
    case
        when weighed.changed is not null then 'wrong'
        when is_stated then 'kept'
        when weighed.is_hidden or candidate_texts.words is not null then 'unknown'
        else 'dropped'
    end as verdict,
    coalesce(weighed.changed, weighed.quoted) as stated,
    case
        when verdict = 'kept' then weighed.rivals
        when verdict = 'unknown' and not weighed.is_hidden then candidate_texts.words
    end as text,
    md5('instruction' || chr(0) || points.instruction || chr(0) || text) as question
from stg_instruction_points as points
left join weighed using (run_id, conversation, instruction, step)
left join candidate_texts using (run_id, conversation, candidates)
-- A system prompt that was only sent again, with a new time in it, never left.
where points.is_held or not coalesce(points.is_the_systems and weighed.is_in_the_system_prompt, false)
