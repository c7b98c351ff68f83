-- One row per tool request in a prompt: were its arguments cut?
-- Requests are compared one by one, since a harness may spread one reply's requests over several messages.
-- severity: warning
-- meaning: A tool's arguments were cut in the history.
-- not applicable: no tool request was sent
-- remedy leave_arguments_whole: Leave the arguments of old tool requests whole, or raise the length at which they are
--     cut.
with requests as (
    select
        run_id,
        message,
        coalesce(request ->> '$.id', '') as id,
        request ->> '$.name' as name,
        (request -> '$.args')::text as arguments
    from (
        select
            run_id,
            message,
            unnest(tool_calls -> '$[*]') as request
        from stg_messages
    ) as listed
),

-- The arguments as the model gave them, in which a mark is only quoted.
as_given as (
    select requests.* from requests
    semi join stg_calls on requests.run_id = stg_calls.run_id and requests.message = stg_calls.reply
),

originals as (
    select
        run_id,
        departures.conversation,
        departures.call,
        requests.id,
        requests.name,
        list(requests.arguments) as forms,
        max(length(requests.arguments)) as chars
    from departures
    inner join requests using (run_id, message)
    where departures.successor is not null
    group by all
),

sent as (
    select
        requests.*,
        stg_presence.conversation,
        stg_presence.first_call as call
    from stg_presence
    inner join requests using (run_id, message)
    where stg_presence.stay = 1
),

clipped as (
    select
        sent.*,
        originals.chars
    from sent
    left join originals using (run_id, conversation, call, id, name)
    anti join as_given using (run_id, id, arguments)
    where (length(sent.arguments) < originals.chars and not list_contains(originals.forms, sent.arguments))
        or exists (
            select 1 from clip_marks
            where contains(sent.arguments, clip_marks.mark || '"')
        )
)

select
    run_id,
    call,
    'failed' as result,
    concat(
        'The arguments of ', name, ' were cut in the history',
        format(', from {:,} characters to {:,}', chars, length(arguments)), '.'
    ) as evidence,
    'leave_arguments_whole' as remedy,
    'keep_arguments' as fix
from clipped
union all
select distinct
    run_id,
    null as call,
    'passed' as result,
    null as evidence,
    null as remedy,
    null as fix
from sent
