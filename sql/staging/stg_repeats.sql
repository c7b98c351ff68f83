-- One row per lookup or action that was done again after its result had left the prompt.
-- `source_message` is that result. It came from `source_call`, left at `left_at_call`, and `call` did the work again.
-- `is_certain` is false if the user may have asked for the repeat, in words that cannot be read.
-- Empty without: stg_like_requests.
with limits as (
    -- Less than this could be an acknowledgement, or lines that two results share by chance.
    select 80 as substantial_chars
),

-- Each change to something that a lookup or an action names.
changes as (
    select distinct
        run_id,
        named.tool_run,
        changed.tool_run as changing_run,
        changed.call,
        changed.role = 'edits' and changed.is_file as edits_a_file
    from stg_tool_targets as named
    inner join stg_tool_targets as changed using (run_id, last_part)
    semi join stg_like_requests using (run_id)
    where changed.outcome in ('done', 'empty')
        and (
            changed.role = 'edits'
            or (changed.role in ('runs', 'applies', 'acts') and changed.is_file)
        )
        and named.role in ('lists', 'reads', 'unknown')
        and (ends_with(named.ending, changed.ending) or ends_with(changed.ending, named.ending))
),

user_turns as (
    select
        stg_user_wishes.*,
        stg_presence.conversation,
        stg_presence.first_call as call
    from stg_user_wishes
    inner join stg_presence using (run_id, message)
    where stg_presence.stay = 1
),

-- Each later request once, however many earlier ones it is like.
requests as (
    select
        run_id,
        conversation,
        tool_run,
        call,
        arguments,
        files,
        kept_until_call,
        max(source_call) as last_source_call
    from stg_like_requests
    group by all
),

-- A change must fit the exact text of other files, which no summary is expected to hold. So a read is excused if, with
-- it in the prompt and before the user speaks again, the agent amends a file or writes one of the same type.
reads_for_an_edit as (
    select distinct
        run_id,
        reading.tool_run
    from requests as reading
    inner join stg_tool_uses as editing using (run_id, conversation)
    where reading.files != []
        and editing.role = 'edits' and editing.outcome in ('done', 'empty')
        and (
            not list_has_all(editing.whole_files, editing.files)
            or nullif(regexp_extract(reading.files[1], '\.\w+$'), '') = regexp_extract(editing.files[1], '\.\w+$')
        )
        and editing.call > reading.call
        and (editing.call >= reading.kept_until_call) is not true
        and not exists (
            select 1 from user_turns
            where user_turns.run_id = reading.run_id
                and user_turns.conversation = reading.conversation
                and user_turns.call between reading.call + 1 and editing.call
        )
),

-- A skill holds for one request, so loading it for a later one is by design.
skills_for_a_new_request as (
    select
        run_id,
        reading.tool_run
    from requests as reading
    inner join skill_signs on contains(reading.arguments, skill_signs.in_arguments)
    inner join user_turns using (run_id, conversation)
    where user_turns.call between reading.last_source_call + 1 and reading.call
),

lookups as (
    select stg_like_requests.*
    from stg_like_requests
    anti join reads_for_an_edit using (run_id, tool_run)
    anti join skills_for_a_new_request using (run_id, tool_run)
    inner join stg_result_contents as later using (run_id, message)
    inner join stg_result_contents as earlier
        on stg_like_requests.run_id = earlier.run_id and stg_like_requests.source_message = earlier.message
    cross join limits
    where not stg_like_requests.is_action
        -- A new search asks where something is, which the lines that it finds did not say.
        and (stg_like_requests.is_equal or not stg_like_requests.searches)
        and later.chars
        >= if(stg_like_requests.is_equal and stg_like_requests.role != 'unknown', 1, limits.substantial_chars)
        and if(
            stg_like_requests.is_equal,
            later.digest = earlier.digest,
            list_has_all(earlier.lines || earlier.bare_lines, later.lines)
            or (later.bare_lines != [] and list_has_all(earlier.lines || earlier.bare_lines, later.bare_lines))
        )
        and not exists (
            select 1 from changes
            where changes.run_id = stg_like_requests.run_id
                and changes.tool_run = stg_like_requests.tool_run
                and changes.changing_run > stg_like_requests.source_run
                and (
                    changes.changing_run < stg_like_requests.tool_run
                    -- An edit needs the file's exact text, which no summary is expected to hold.
                    or (changes.edits_a_file and (changes.call >= stg_like_requests.kept_until_call) is not true)
                )
        )
),

-- An action is a new one if the work that it applies has moved on, or if another may have undone it.
actions as (
    select stg_like_requests.*
    from stg_like_requests
    where stg_like_requests.is_action and not exists (
            select 1 from stg_tool_uses as other
            where other.run_id = stg_like_requests.run_id
                and other.tool_run between stg_like_requests.source_run + 1 and stg_like_requests.tool_run - 1
                and other.identity != stg_like_requests.identity
                and other.outcome in ('done', 'empty')
                and other.role in ('checks', 'delegates', 'runs', 'edits', 'applies', 'acts')
                and (
                    stg_like_requests.role = 'applies'
                    or (other.role in ('edits', 'applies') and list_has_any(other.files, stg_like_requests.files))
                    or (other.undoes != stg_like_requests.undoes and list_has_any(
                        other.files || other.subjects, stg_like_requests.files || stg_like_requests.subjects
                    ))
                )
        )
),

repeated as (
    from lookups
    union all
    from actions
),

-- If any earlier result with the same content is still in the prompt, nothing was lost.
after_a_loss as (
    select * from repeated
    qualify bool_and(left_at_call is not null) over (partition by run_id, tool_run)
        and source_run = max(source_run) over (partition by run_id, tool_run)
),

-- A request that the agent also repeats with the last result before its eyes is a poll or a routine.
routines as (
    select
        run_id,
        conversation,
        identity,
        min(tool_run) as tool_run
    from stg_like_requests
    where is_equal and left_at_call is null
    group by all
),

asked_for as (
    select
        run_id,
        after_a_loss.tool_run,
        bool_or(
            list_has_any(user_turns.again_stems, after_a_loss.stems)
            or (
                after_a_loss.is_action and user_turns.call > after_a_loss.source_call
                and (user_turns.says_just_again or list_has_any(user_turns.stems, after_a_loss.stems))
            )
        ) as is_asked,
        bool_or(
            after_a_loss.is_action and user_turns.call > after_a_loss.source_call and not user_turns.is_english
        ) as may_be_asked
    from after_a_loss
    inner join user_turns using (run_id, conversation)
    where user_turns.call <= after_a_loss.call
    group by all
)

select
    run_id,
    conversation,
    tool_run,
    after_a_loss.is_action,
    after_a_loss.name,
    after_a_loss.arguments,
    after_a_loss.source_message,
    after_a_loss.source_call,
    after_a_loss.left_at_call,
    after_a_loss.fate,
    after_a_loss.call,
    asked_for.may_be_asked is not true as is_certain
from after_a_loss
left join asked_for using (run_id, tool_run)
where asked_for.is_asked is not true
    and not exists (
        select 1 from routines
        where routines.run_id = after_a_loss.run_id
            and routines.conversation = after_a_loss.conversation
            and routines.identity = after_a_loss.identity
            and routines.tool_run < after_a_loss.tool_run
    )
