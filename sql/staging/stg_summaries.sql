-- One row per summary that took the place of history. `known_by` names the rule that told it from a reminder.
with entrants as (
    select
        stg_entrants.* exclude (names, kept, tasks, results),
        readings.* exclude (run_id, conversation, message, summary),
        stg_calls.provider,
        stg_messages.text,
        if(stg_messages.text is null, null, readings.summary) as summary,
        (run_id, message) in (
            select (announced.run_id, announced.server_summary) from stg_calls as announced
            where announced.server_summary is not null
        ) as by_provider
    from stg_entrants
    inner join stg_entrant_readings as readings using (run_id, conversation, message)
    inner join stg_messages using (run_id, message)
    inner join stg_calls using (run_id, conversation, call)
),

resent as (
    select distinct
        run_id,
        entrants.conversation,
        entrants.message,
        true as is_resent
    from entrants
    inner join stg_absences using (run_id, conversation, step)
    inner join stg_messages using (run_id)
    where stg_messages.message = stg_absences.message and stg_messages.text = entrants.text and not entrants.is_blinded
),

recognised as (
    select
        entrants.* exclude (text, replaced),
        if(helpers.call is null, null, struct_pack(helpers.call, helpers.status, helpers.error, helpers.provider))
            as author,
        case
            -- The same summary under a new id, with no model asked, is no compaction.
            when resent.is_resent and coalesce(entrants.last_call < entrants.previous_call, true)
                and (len(entrants.replaced) = 1 or (entrants.is_sliding and not entrants.is_summary)) then null
            when entrants.is_summary then 'its mark'
            when entrants.holds_a_reply and (entrants.was_asked_for or entrants.is_in_the_gap or entrants.is_labelled)
                then 'its author'
            when entrants.is_labelled then 'its label'
            when not entrants.is_in_the_gap then null
            when helpers.status = 'failed' or entrants.shape in ('error text', 'placeholder') then 'a failure'
            when entrants.is_swapped_anyway then null
            when entrants.carries = 'work' or (entrants.carries in ('the task', 'progress') and not entrants.is_sliding)
                then 'its content'
            when entrants.speaks_of_trouble and entrants.carries != 'the task' then 'a failure'
            when entrants.is_blinded and (entrants.last_call is not null or not entrants.is_sliding) then 'its place'
            when entrants.is_sliding or entrants.base is not null or entrants.carries = 'a quote of the task' then null
            else 'its place'
        end as known_by
    from entrants
    left join resent using (run_id, conversation, message)
    left join stg_helper_calls as helpers on entrants.run_id = helpers.run_id and entrants.last_call = helpers.call
)

-- Each chunk's summary may be a message of its own.
select
    * exclude (writers, readers),
    list_distinct(flatten(list(writers) over at_step)) as writers,
    list_distinct(flatten(list(readers) over at_step)) as summarizer_calls
from recognised
where known_by is not null
window at_step as (partition by run_id, conversation, step)
qualify row_number() over (
        partition by run_id, conversation, step
        order by
            list_position(['its mark', 'its author', 'its label', 'its content', 'a failure', 'its place'], known_by),
            holds_a_reply and shape is null,
            position
    ) = 1
