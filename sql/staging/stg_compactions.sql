-- One row per compaction, with what became of its summary. `rule` names what decided the outcome.
-- Empty without: stg_summaries.
with weighed as (
    select
        stg_summaries.* replace (
            if(authors.call is null, null, struct_pack(authors.call, authors.status, authors.error, authors.provider))
                as author
        ),
        stg_steps.call as step_call,
        stg_steps.previous_call,
        stg_steps.is_comparable,
        stg_calls.provider,
        has_author or by_provider as has_model,
        carries in ('work', 'the task', 'a quote of the task') as has_content,
        -- A model that goes on to state the task has summarised, whatever its opening words sound like.
        (has_model or hides_summarizer) and restates_task and writers <= 1
        and shape in ('error text', 'placeholder', 'a question or an apology') as recovers,
        if(recovers or (shape = 'all but empty' and carries = 'work'), null, shape) as flaw,
        if(carries = 'work', early_details > 0 or late_details = 0, has_content and early_details >= 4) as reaches_back
    from stg_summaries
    inner join stg_steps using (run_id, conversation, step)
    inner join stg_calls on stg_summaries.run_id = stg_calls.run_id and stg_summaries.call = stg_calls.call
    left join stg_calls as authors on stg_summaries.run_id = authors.run_id and stg_summaries.author = authors.call
),

ruled as (
    select
        *,
        case
            when summary is null then 'not in the trace'
            when weighed.author.status = 'failed' then 'summariser failed'
            when flaw in ('error text', 'placeholder') and not is_blinded then flaw
            when ending = 'cut' then 'cut short'
            when ending = 'stopped' then 'stopped by the provider'
            when is_blinded then 'redacted'
            when flaw is not null and flaw != 'all but empty' and (has_model or hides_summarizer or has_content)
                or flaw = 'empty' then flaw
            when speaks_of_trouble and if(has_model, carries = 'nothing' and not restates_task, carries != 'work')
                then 'placeholder'
            when flaw is not null and (has_model or hides_summarizer) then flaw
            when history_is_hidden and not (has_content or has_model) then 'history not in the trace'
            when not (has_model or has_content or carries = 'progress') then 'no model and no content'
            -- A long text in another language may be a translation that names nothing.
            when carries = 'nothing' and not (states_a_task or history_is_hidden)
                and (language = 'english' or length(summary) < 400)
                then 'not about the conversation'
            when ending = 'unknown' then 'unknown finish reason'
            when reaches_back then 'carries the work'
            -- The rest takes a reader to tell from a refusal, a verdict on a draft or the chat's next line.
            when language != 'english' and may_be_unwilling or is_a_remark or drops_its_draft then 'may be a remark'
            when early_details >= 2 then 'carries the work'
            when states_a_task or restates_task or (has_content and carries != 'work') then 'restates the task'
            else 'carries too little'
        end as rule
    from weighed
),

requests as (
    select
        run_id,
        stg_arrivals.conversation,
        stg_arrivals.step,
        string_agg(stg_messages.text, chr(10) order by message) as request
    from stg_arrivals
    inner join stg_messages using (run_id, message)
    semi join ruled using (run_id, conversation)
    where stg_messages.role = 'user' and not stg_messages.is_summary
    group by all
),

-- A summary in wholly other words looks like one on another subject, so a reader may find the task in it.
asked as (
    select
        ruled.*,
        if(ruled.rule = 'not about the conversation', requests.request, null) as request,
        case
            when ruled.rule in ('may be a remark', 'carries too little') then md5('summary' || chr(0) || ruled.summary)
            when ruled.rule = 'not about the conversation'
                then md5('task' || chr(0) || requests.request || chr(0) || ruled.summary)
        end as question
    from ruled
    asof left join requests
        on ruled.run_id = requests.run_id and ruled.conversation = requests.conversation and ruled.step >= requests.step
),

reviewed as (
    select
        asked.* replace (
            case
                when opinions.verdict in ('yes', 'kept') then 'read as a summary'
                when opinions.verdict = 'no' then 'not a summary, says the reader'
                else asked.rule
            end as rule
        )
    from asked
    left join opinions using (question)
)

select
    run_id,
    conversation,
    step,
    step_call,
    previous_call,
    call,
    message,
    summary,
    provider,
    author,
    finish_reason,
    by_provider,
    rule,
    question,
    request,
    replaced_chars,
    is_summary and not by_provider as is_marked,
    row_number() over (partition by run_id order by call) as compaction,
    rule in ('not in the trace', 'redacted', 'history not in the trace') as is_hidden,
    case
        when rule in ('carries the work', 'restates the task', 'read as a summary') then 'written'
        when rule in ('summariser failed', 'error text', 'placeholder', 'no model and no content') then 'fallback'
        when is_hidden or rule in ('unknown finish reason', 'may be a remark', 'carries too little') then 'unknown'
        else 'unusable'
    end as outcome,
    -- What a doubtful summary keeps can be read all the same.
    outcome in ('written', 'unknown') and not is_hidden as is_readable,
    known_by = 'its place' and outcome = 'fallback' and not is_alone as may_be_a_reminder,
    -- How much of the work a usable summary is seen to cover, where that is not all.
    case
        when outcome != 'written' or history_is_hidden or not replaces_work or replaced_chars < 100 then null
        when carries != 'work' and early_details + late_details = 0 and work_words < 6 then 'only the task'
        when replaced_chars >= 10000 and late_details > greatest(2, 2 * early_details) and early_share < 0.05
            then 'only the end'
    end as covers,
    case
        when outcome in ('fallback', 'unusable') then false
        when replaces_work then if(outcome = 'written', true, null)
        when is_comparable and (step > 1 or run_id in (select stg_arrivals.run_id from stg_arrivals)) then false
    end as effective
from reviewed
