-- One row per answered call: was more sent than the model received?
-- With no window from the user or the server, the model's LangChain profile is a guess that never fails a call.
-- severity: error
-- meaning: The model got only part of its prompt.
-- not applicable: no call was answered
-- in a replay: never passed
-- remedy leave_room_for_the_reply: Use a larger window, or leave room in it for the reply.
-- remedy send_the_history: This server ignores previous_response_id and Anthropic's thread, as Ollama does: send the
--     whole history with each request.
-- remedy show_the_history: Have the model report its usage, or send the whole history with each request.
-- remedy check_the_server: Look for a server or request setting that shortens prompts, such as truncate_prompt_tokens.
--     If there is none, record with the model's own tokenizer=.
-- remedy stop_truncating: Leave out truncation="auto", and summarise before the window is full.
-- remedy mind_the_real_window: The server's real window is smaller than the declared one, or a setting such as
--     truncate_prompt_tokens shortens prompts: raise that limit, or keep the prompt inside it.
-- remedy fit_the_summariser: Summarise sooner, or give the summariser a larger window.
-- remedy fit_the_prompt: Use a larger window, or summarise and offload before the prompt fills it.
-- remedy declare_the_real_window: Declare the window that the server really has.
-- remedy trace_every_message: Trace every message of each prompt.
-- remedy declare_a_window: Declare the window: window= in rotwatch.record, or --window on import.
-- remedy declare_room_for_the_reply: Leave room for the reply, or declare a window that has it.
-- remedy trace_whole_prompts: Trace whole prompts, and have the model report its usage.
-- remedy report_usage: Have the model report its usage, or record the agent with tokenizer=.
-- remedy use_a_tokenizer: Only a tokenizer can tell, and an import has none: record with tokenizer=.
with problems as (
    select
        *,
        if(role = 'main', '', ' (role: ' || role || ')') as in_role,
        sent_tokens < given_window or round_window < given_window and not could_follow_a_cut as was_cut_early,
        case
            when delivery != 'cut' then null
            when overflow_rule = 'history_not_kept' then 'send_the_history'
            when overflow_rule = 'reply_shifted_window' then 'leave_room_for_the_reply'
            when truncation = 'auto' then 'stop_truncating'
            when was_cut_early and model_window is not null then 'stay_in_the_real_window'
            when was_cut_early then 'give_the_server_the_window'
            when role = 'summarizer' then 'fit_the_summariser'
            else 'fit_the_prompt'
        end as fix
    from stg_delivery
    where delivery is not null
)

select
    run_id,
    call,
    case delivery when 'cut' then 'failed' when 'whole' then 'passed' else 'unknown' end as result,
    case
        when delivery = 'whole' then null
        when overflow_rule in ('reply_shifted_window', 'reply_may_have_shifted')
            then concat(
                    format('A prompt of {:,} tokens and a reply of {:,}{} passed ', received, output_tokens, in_role),
                    coalesce(format('the window of {:,}', server_window), 'the likeliest window'),
                    if(delivery = 'cut', ', so the server discarded', ', so the server may have discarded'),
                    ' the start of the prompt in mid-reply.'
                )
        when overflow_rule = 'history_not_shown' then 'No count shows that the server kept the history.'
        when delivery = 'cut'
            then concat(
                    format('About {:,} tokens were sent', sent_tokens),
                    if(history_is_unshown, ' or left to the server', format(' to a window of {:,}', context_window)),
                    in_role,
                    format(', and the provider reported {:,}', received),
                    if(stalled, format(', against {:,} for the smaller prompt before', received - added_reported), ''),
                    '.'
                )
        when overflow_rule = 'count_above_window'
            then format('The provider reported {:,} tokens, more than the window of {:,}.', received, context_window)
        when prompt_is_unseen
            then format('The provider counted {:,} tokens, and the trace holds about {:,}.', reported, fine::bigint)
        when most_sent is null then 'The trace lacks part of the prompt, so a cut cannot be ruled out.'
        else concat(
                format('Between {:,} and {:,} tokens were sent', least_sent::bigint, most_sent::bigint),
                coalesce(format(' to a window of {:,}', context_window), ' to an unknown window'),
                coalesce(format(', and the count of {:,} ', received), ', with no usable count.'),
                case when received < least_sent then 'is too low.' when received > 0 then 'fits a cut too.' end
            )
    end as evidence,
    case
        when delivery = 'whole' then null
        when fix in ('stay_in_the_real_window', 'give_the_server_the_window') then 'mind_the_real_window'
        when fix is not null then fix
        when overflow_rule = 'count_above_window' then 'declare_the_real_window'
        when prompt_is_unseen then 'trace_every_message'
        when overflow_rule = 'history_not_shown' then 'show_the_history'
        when overflow_rule = 'count_below_bound' then 'check_the_server'
        when given_window is null then 'declare_a_window'
        when overflow_rule = 'reply_may_have_shifted' then 'declare_room_for_the_reply'
        when most_sent is null then 'trace_whole_prompts'
        when received is null then 'report_usage'
        when tokens is not null then 'declare_the_real_window'
        else 'use_a_tokenizer'
    end as remedy,
    fix,
    case fix
        when 'leave_room_for_the_reply' then received + output_tokens
        when 'stay_in_the_real_window' then most_received
        when 'give_the_server_the_window' then given_window
    end as amount,
    true as stops_gate
from problems
