-- One row per run with something that no adapter read. It never fails, since nothing shows that anything was lost.
-- Each name says what it is: a request that looks like a model call (endpoint:), a request's field (field:), a type of
-- content (block:), a type of line in a transcript (line:), or an attribute that says that the prompt changed (span:).
-- block:clear_at is a one-turn system message in an Anthropic thread, and span:missing-parent is a gap in a trace.
-- severity: error
-- meaning: A request, a message or a transcript holds something that may bear on the prompt, and that was not read.
-- not applicable: everything was read
-- remedy accept_it: If it changes nothing that the model is given, name it under allow_unread in the policy.
select
    run_id,
    min(call) filter (where not is_harmless) as call,
    if(bool_and(is_harmless), 'passed', 'unknown') as result,
    'Not read: ' || string_agg(name, ', ' order by name) filter (where not is_harmless) || '.' as evidence,
    if(result = 'unknown', 'accept_it', null) as remedy,
    result = 'unknown' as stops_gate
from unread_inputs
group by run_id
