-- One row per model call: whether all of its prompt reached the model (`whole`, `cut` or `unknown`), and by which rule.
-- A rule is its name, its result and the sign from stg_cut_signs that it needs. The first that holds decides.
with ruled as (
    select
        *,
        stalled or least_is_past_window or likely_is_past_window or was_halved or count_is_too_low as shows_a_cut,
        list_filter([
            ('server_announced_edit', 'whole', server_edited),
            ('prompt_not_in_trace', 'unknown', prompt_is_unseen),
            ('count_above_window', 'unknown', received - rounding > given_window),
            ('reply_shifted_window', 'cut', reply_shifted and shows_a_cut is not true),
            ('estimate_is_no_bound', 'unknown', estimate_is_no_bound),
            ('larger_prompt_fitted', 'whole', most_sent <= most_received_here and reply_may_have_shifted is not true),
            ('hidden_part_may_have_shrunk', 'unknown', shows_a_cut and hidden_part_may_have_shrunk),
            ('count_stalled', 'cut', stalled),
            ('past_window', 'cut', least_is_past_window or likely_is_past_window),
            ('message_halved', 'cut', was_halved),
            ('count_too_low', 'cut', count_is_too_low),
            ('reply_may_have_shifted', 'unknown', reply_may_have_shifted),
            -- Only now, since a subagent or summariser may run the same model with a smaller window.
            ('model_took_more', 'whole', most_sent <= most_received),
            ('count_hovers', 'unknown', count_hovers),
            ('window_may_be_smaller', 'unknown', may_have_met_a_smaller_window or count_is_low),
            ('fits_window', 'whole', fits_window),
            ('count_agrees', 'whole', count_agrees or is_short_by_less_than_a_cut),
            ('room_to_spare', 'whole', leaves_too_much_room),
            ('prompt_partly_held', 'unknown', most_sent is null),
            ('no_count', 'unknown', received is null),
            ('window_filled_exactly', 'cut', fills_window_exactly),
            ('count_fits_a_cut_too', 'unknown', true)
        ], lambda rule: rule[3] and status = 'answered')[1] as first_rule
    from stg_counts
    inner join stg_growth using (run_id, call)
    inner join stg_sent_bounds using (run_id, call)
    inner join stg_cut_signs using (run_id, call)
),

-- A service that refuses long prompts settles a doubt, if its counts bear out that it is one. This is the only use of
-- a model's name, so a name can never turn a cut into a pass.
settled as (
    select
        run_id,
        call,
        -- Hosted services report what they cached, and Ollama does not.
        bool_or(cached_tokens > 0) over by_model as reports_cache,
        coalesce(
            first_rule[2] = 'unknown' and claims_to_refuse
            and count(reported) over by_model > 0 and not bool_or(first_rule[2] = 'cut') over by_model
            and case first_rule[1]
                when 'prompt_not_in_trace' then false
                when 'count_above_window' then prompt_held != 'whole'
                when 'count_hovers' then reports_cache
                when 'hidden_part_may_have_shrunk' then reports_cache or not is_at_a_ceiling
                else reports_cache or looks_like_a_local_cut is not true
            end,
            false
        ) as is_settled,
        if(is_settled, 'service_refuses', first_rule[1]) as overflow_rule,
        if(is_settled, 'whole', first_rule[2]) as delivery
    from ruled
    window by_model as (partition by run_id, provider, model, side)
)

select
    *,
    case
        when status = 'carried' then null
        when received is not null and (delivery = 'whole' or most_sent is null and delivery = 'unknown') then 'provider'
        when overflow_rule in ('count_above_window', 'reply_shifted_window', 'reply_may_have_shifted') then 'provider'
        when most_sent is null and coalesce(delivery, '') != 'cut' then null
        when tokens is not null then 'tokenizer'
        else 'estimate'
    end as token_source,
    case
        when token_source = 'provider' then received
        when token_source is not null then round(greatest(likely_sent, received))::bigint
    end as sent_tokens,
    -- Turns the fine estimate of any part of this prompt into tokens.
    if(prompt_held = 'whole', sent_tokens / nullif(fine, 0), fine_rate) as tokens_per_fine
from stg_counts
inner join stg_growth using (run_id, call)
inner join stg_sent_bounds using (run_id, call)
inner join stg_cut_signs using (run_id, call)
inner join settled using (run_id, call)
