-- One row per answered call: was more sent than the model received?
-- severity: error
-- meaning: More was sent than the model received.
-- not applicable: no call was answered
-- in a replay: never passed
select
    run_id,
    call,
    case delivery when 'cut' then 'failed' when 'whole' then 'passed' else 'unknown' end as result,
    case
        when delivery = 'cut'
            then concat(
                    format('About {:,} tokens were sent', sent_tokens),
                    format(' to a window of {:,}', context_window),
                    if(role = 'main', '', ' (role: ' || role || ')'),
                    format(', and the provider reported {:,}', received),
                    if(stalled, format(', against {:,} for the smaller prompt before', received - added_reported), ''),
                    '.'
                )
        when reason = 'count above window'
            then format('The provider reported {:,} tokens, more than the window of {:,}.', received, context_window)
        when reason = 'prompt not held' then 'The trace lacks part of the prompt, so a cut cannot be ruled out.'
        when delivery = 'unknown'
            then concat(
                    format('Between {:,} and {:,} tokens were sent', least_sent::bigint, most_sent::bigint),
                    coalesce(format(' to a window of {:,}', context_window), ' to an unknown window'),
                    coalesce(format(', and a count of {:,} fits a cut too.', received), ', with no usable count.')
                )
    end as evidence,
    case
        when delivery = 'whole' then null
        when reason = 'count above window' then 'Declare the window that the server really has.'
        when delivery = 'unknown' and context_window is null
            then 'Declare the window: window= in rotwatch.record, or --window on import.'
        when reason = 'prompt not held' then 'Trace whole prompts, and have the model report its usage.'
        when delivery = 'unknown' and received is null
            then 'Have the model report its usage, or record the agent with tokenizer=.'
        when delivery = 'unknown' then 'Only a tokenizer can tell, and an import has none: record with tokenizer=.'
        when sent_tokens < context_window
            then 'The server''s real window is smaller than the declared one: set num_ctx to ' || context_window || '.'
        when role = 'summarizer' then 'Lower the summarisation trigger, or give the summariser a larger num_ctx.'
        else
            'Raise num_ctx, or keep the prompt inside it: give SummarizationMiddleware a trigger below the window and '
            || 'a real token_counter, and lower tool_token_limit_before_evict. `rotwatch preflight` prints the lines.'
    end as remedy,
    true as stops_gate
from stg_delivery
where delivery is not null
