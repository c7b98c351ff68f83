-- One row per sign of a loss that the conversation itself gives, in words.
select
    run_id,
    compaction,
    message,
    text,
    needed_at_call,
    case
        when how in ('skill', 'brief', 'faded', 'told again') then 'instruction'
        when how in ('unasked', 'demoted') then 'request'
        when how = 'failed again' then 'obstacle'
        else 'identifier'
    end as kind,
    case how
        when 'skill'
            then concat_ws(' ', 'The skill', nullif(detail, ''), 'was in use, and the summary lacks its rules.')
        when 'brief' then 'The opening request came with these rules, and the summary lacks them.'
        when 'faded' then 'The previous summary carried this from the user, and this one does not.'
        when 'told again'
            then format('The summary lacks this, and the user had to say it again: "{}"', left(detail, 200))
        when 'unasked' then 'The summary lists this as still to do, and the user''s last request did not ask for it.'
        when 'demoted' then format('The summary calls this request "{}", which nobody had said.', detail)
        when 'guessed'
            then format('The agent had found this, the summary lacks it, and it then guessed {}.', left(detail, 200))
        when 'failed again' then 'The agent had met this error, the summary leaves it out, and it met it again.'
        else 'The summary lacks this, so the agent had to look it up again before it could use it.'
    end as evidence,
    case how
        when 'failed again' then 'Have the summariser note each obstacle and the way round it.'
        when 'skill' then 'Load the skill again after a compaction.'
        when 'unasked' then 'Check that you want it done, and have the summariser list only what was asked for.'
    end as remedy
from stg_signs
-- A verdict may already say so, or say that the rule stands in other words.
where not exists (
        select 1 from instruction_verdicts as judged
        where judged.run_id = stg_signs.run_id and judged.compaction = stg_signs.compaction
            and stg_signs.how in ('brief', 'told again') and judged.verdict != 'unknown'
            and contains(stg_signs.text, judged.instruction)
    )
