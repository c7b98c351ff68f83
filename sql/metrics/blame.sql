-- One row per wrong answer. Where its facts met several fates, a loss by the harness comes before the model's own.
-- Public.
with by_fate as (
    select
        run_id,
        fate as cause,
        count(*) as facts,
        min(left_call) as call,
        arg_min(concat_ws(' ', entity, array_to_string(qualifiers, ' ')), fact_id) as example,
        sum(count(*)) over (partition by run_id)::bigint as facts_needed
    from fact_fates
    group by run_id, fate
),

ranked as (
    select *
    from by_fate
    qualify row_number() over (
            partition by run_id
            order by
                list_position(['unknown', 'never_looked_up', 'in_plain_sight'], cause) nulls first, facts desc, call asc
        ) = 1
),

-- A cut takes the oldest messages, the question first. An agent without its question looks nothing more up.
cut_endings as (
    select
        run_id,
        max(call) as call
    from calls
    where role = 'main' and status = 'answered'
    group by run_id
    having arg_max_null(overflowed, call)
),

chief as (
    select
        ranked.*,
        if(ranked.cause = 'never_looked_up', cut_endings.call, null) as cut_call
    from ranked
    left join cut_endings using (run_id)
)

select
    run_id,
    if(chief.cut_call is null, coalesce(chief.cause, 'unknown'), 'cut_by_provider') as cause,
    coalesce(chief.cut_call, chief.call) as call,
    chief.facts,
    chief.facts_needed,
    coalesce(
        format('{} of {} needed facts, such as {}, ', chief.facts, chief.facts_needed, chief.example)
        || case chief.cause
            when 'never_looked_up'
                then 'were never looked up' || if(
                        chief.cut_call is null, '.', ': the provider had cut the start of the conversation.'
                    )
            when 'cut_by_provider' then 'were sent, and cut by the provider.'
            when 'lost_to_fallback' then 'were replaced by a fallback or an unusable summary.'
            when 'dropped_by_summary' then 'were dropped by a summary.'
            when 'misstated_by_summary' then 'were misstated by a summary.'
            when 'offloaded_never_read' then 'were offloaded to a file and never read.'
            when 'removed_from_history' then 'were trimmed or cleared from the history.'
            when 'left_in_subagent' then 'were seen by a subagent that did not pass them on.'
            when 'in_plain_sight' then 'were in the final prompt, so the error is the model''s own.'
            else 'cannot be followed in this trace.'
        end,
        'No fact was declared with run.need, or no call was answered.'
    ) as evidence
from runs
left join chief using (run_id)
where not runs.correct and runs.status = 'finished'
