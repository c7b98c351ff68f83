-- One row per compaction, with what became of its summary.
with requests as (
    select
        run_id,
        key_words(string_agg(left(text, 4000), ' ') filter (where role = 'user' and not is_summary)) as task_words,
        key_words(string_agg(left((tool_calls ->> '$[*].args')::text, 200), ' ')) as argument_words
    from stg_messages
    semi join stg_arrivals using (run_id, message)
    semi join stg_summaries using (run_id)
    group by run_id
),

read_summaries as (
    select
        *,
        -- Without the label that a harness puts before whatever it got.
        regexp_replace(
            summary,
            '(?i)^\W*(?:(?:conversation|context|history|chat|previous)[ _]){0,2}summary'
            || '(?: (?:of|so far|to date)[\w ]{0,40})?[:\]>\n][\s*]*|\s*</\w*summary>$',
            '',
            'g'
        ) as body,
        trim(without_markup(body), e' \n\t\r') as content,
        regexp_replace(
            content, '(?i)^(?:(?:sure|certainly|of course|understood|got it|great|unfortunately)[.,!]\s+)+', ''
        ) as said,
        regexp_extract_all(content, '[^\n.]{30,}') as phrases,
        regexp_extract_all(
            lower(regexp_replace(
                content, '(?im)^\s*#[^\n\d:]{0,40}$|^\W*(?:[\pL ]{1,30}:[* ]*)?(?:none|n/a)\W*$', '', 'g'
            )),
            '\p{Han}|[\pL\pN]+'
        ) as words
    from stg_summaries
),

related as (
    select
        read_summaries.*,
        len(list_intersect(
            key_words(substr(content, length(first_sentence(content)) + 1, 2000)), requests.task_words
        )) as task_words_later,
        -- A model that goes on to state the task has summarised, whatever its opening words sound like.
        coalesce(
            read_summaries.author.status = 'answered' and task_words_later >= 3
            and (task_words_later >= 0.4 * len(requests.task_words) or names_an_aim(content)),
            false
        ) as restates_task,
        length(content) < 300 and not list_has_any(
            list_filter(key_words(content), lambda word: word != 'not'),
            list_concat(requests.task_words, requests.argument_words)
        ) as is_unrelated
    from read_summaries
    left join requests using (run_id)
),

suspects as (
    select distinct
        run_id,
        content,
        key_words(content) as stems
    from related
    where is_unrelated and speaks_of_failure(content)
),

-- Words of failure that come from the run's results are news of the work, and not of the summariser.
notices as (
    select
        run_id,
        suspects.content,
        true as is_notice
    from suspects
    inner join stg_messages using (run_id)
    group by run_id, suspects.content, suspects.stems
    having len(suspects.stems) > 3 * list_unique(flatten(list(list_filter(
            suspects.stems, lambda stem: stg_messages.role = 'tool' and contains(lower(stg_messages.text), stem)
        ))))
),

faulted as (
    select
        * exclude (body, content, said, phrases, words, task_words_later, restates_task, is_unrelated, is_notice),
        case
            when not restates_task and (is_error_text(summary) or (length(body) < 200 and is_error_text(body)))
                then 'error text'
            when not restates_task and said = content
                and (is_placeholder(summary) or (body != summary and is_placeholder(body))) then 'placeholder'
            when related.author.status = 'failed' then 'summariser failed'
            when regexp_matches(
                    related.author.finish_reason,
                    '(?i)length|max_?(?:output_|completion_)?tokens|token_limit|window|incomplete'
                )
                then 'cut short'
            when regexp_matches(
                    related.author.finish_reason,
                    '(?i)filter|safety|recitation|refusal|blocklist|prohibited|guardrail|error'
                )
                then 'stopped by the provider'
            when body = '' then 'empty'
            when len(words) < 3 and content != body then 'only reasoning or tool markup'
            when len(words) < 3 then 'all but empty'
            when
                len(words) > 100 and list_unique(words) < len(words) / 50 and list_unique(words) < 15
                or len(phrases) >= 10 and list_unique(phrases) = 1 and list_unique(words) < 25
                then 'one phrase repeated'
            when length(content) < 400 and not starts_with(content, '#') and not restates_task and (
                    asks_for_the_task(first_sentence(said))
                    or (
                        (ends_with(content, '?') or is_unrelated) and asks_for_the_task(content)
                        and not regexp_matches(content, '(?i)\buser\b')
                    )
                    or regexp_matches(
                        said,
                        '(?i)^\W*(?:i.m sorry|i am sorry|sorry|i apologi|as an ai'
                        || '|i (?:can.?t|cannot|am unable|won.t)|i.m (?:unable|not able))'
                    )
                ) then 'a refusal or a question'
            when is_notice or (is_placeholder(said) and not restates_task) then 'placeholder'
            when regexp_matches(content, '(?i)^(?:sure|okay|ok|certainly)\b[^\n\d]{0,60}$') or regexp_matches(
                    said,
                    '(?i)^(?:final )?answer:[^\n]*$|^the (?:final )?answer is [^\n]{0,60}$|^here is[^\n]{0,80}:$'
                    -- The model carried on as the agent, or only thought aloud.
                    || '|^(?:(?:now,? |next,? |then )?(?:let me|let.s|i.ll|i will|i need to) [^\n.]{0,60}[.:]?\s*)+$'
                    || '|^\w+\([^\n]*\)$'
                    || '|^(?:okay|ok|alright|hmm),? let(?:.s| me) (?:think|see)\b[^\n\d]{0,300}$'
                )
                -- The summariser's own prompt, given back.
                or starts_with(content, e'<role>\nContext Extraction') or ends_with(content, '</messages>')
                then 'not a summary'
        end as fault,
        -- Redaction that leaves next to nothing hides whether there was a summary.
        summary is null or (is_redacted and len(words) < 3) as is_unreadable
    from related
    left join notices using (run_id, content)
)

select
    * exclude (is_unreadable, is_redacted),
    row_number() over (partition by run_id order by call) as compaction,
    case
        when is_unreadable then 'unknown'
        when fault in ('error text', 'placeholder', 'summariser failed') then 'fallback'
        when fault is not null then 'unusable'
        else 'written'
    end as outcome,
    case
        when outcome in ('fallback', 'unusable') then false
        when replies_and_results > 0 then if(outcome = 'written', true, null)
        when is_comparable and (step > 1 or run_id in (select stg_inputs.run_id from stg_inputs)) then false
    end as effective
from faulted
