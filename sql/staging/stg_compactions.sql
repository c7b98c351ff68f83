-- One row per compaction, with what became of its summary.
with read_summaries as (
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
        regexp_extract_all(content, '[^\n.]{30,}') as phrases,
        regexp_extract_all(
            lower(regexp_replace(content, '(?im)^\s*#[^\n\d:]{0,40}$|^\W*(?:none|n/a)\W*$', '', 'g')),
            '\p{Han}|[\pL\pN]+'
        ) as words
    from stg_summaries
),

faulted as (
    select
        * exclude (body, content, phrases, words),
        case
            when is_error_text(summary) or (length(body) < 200 and is_error_text(body)) then 'error text'
            when is_placeholder(summary) or (body != summary and is_placeholder(body)) then 'placeholder'
            when author.status = 'failed' then 'summariser failed'
            when regexp_matches(
                    author.finish_reason, '(?i)length|max_?(?:output_|completion_)?tokens|token_limit|window|incomplete'
                )
                then 'cut short'
            when regexp_matches(
                    author.finish_reason, '(?i)filter|safety|recitation|refusal|blocklist|prohibited|guardrail|error'
                )
                then 'stopped by the provider'
            when body = '' then 'empty'
            when len(words) < 3 and content != body then 'only reasoning or tool markup'
            when len(words) < 3 then 'all but empty'
            when
                len(words) > 100 and list_unique(words) < len(words) / 50 and list_unique(words) < 15
                or len(phrases) >= 10 and list_unique(phrases) = 1 and list_unique(words) < 25
                then 'one phrase repeated'
            when length(content) < 400 and not starts_with(content, '#') and (
                    asks_for_the_task(
                        first_sentence(content)) or (
                        ends_with(content, '?') and asks_for_the_task(content)
                        and not regexp_matches(content, '(?i)\buser\b')
                    )
                    or regexp_matches(
                        content,
                        '(?i)^\W*(?:i.m sorry|i am sorry|sorry|i apologi|as an ai'
                        || '|i (?:can.?t|cannot|am unable|won.t)|i.m (?:unable|not able))'
                    )
                ) then 'a refusal or a question'
            when regexp_matches(
                    content,
                    '(?i)^(?:final )?answer:[^\n]*$|^(?:sure|okay|ok|certainly)\b[^\n\d]{0,60}$|^here is[^\n]{0,80}:$'
                    -- The model carried on as the agent, or only thought aloud.
                    || '|^(?:now,? |next,? )?(?:let me|let.s|i.ll|i will|i need to) [^\n.]{0,60}[.:]?$'
                    || '|^\w+\([^\n]*\)$'
                    || '|^(?:okay|ok|alright|hmm),? let(?:.s| me) (?:think|see)\b[^\n\d]{0,300}$'
                )
                or starts_with(content, e'<role>\nContext Extraction') then 'not a summary'
        end as fault,
        -- Redaction that leaves next to nothing hides whether there was a summary.
        summary is null or (is_redacted and len(words) < 3) as is_unreadable
    from read_summaries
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
        when is_comparable and (step > 1 or run_id in (select trace_inputs.run_id from trace_inputs)) then false
    end as effective
from faulted
