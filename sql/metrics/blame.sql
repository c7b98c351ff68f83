-- One row per wrong answer. Where its facts met several fates, a loss by the harness comes before the model's own.
-- A lost instruction comes before any fact if it was declared, and else before the model's own errors.
-- An experiment's scorer does not say why it fails a run. Facts are then blamed only if they were missing from the
-- prompt, and the answer is not known to be right.
-- Public.
with failed_by_scorer as (
    select
        run_id,
        coalesce(metadata ->> '$.answer_matched', '') = 'true' as answer_matched,
        format(
            '{} scorer {} returned False. ', if(answer_matched, 'The answer matched, but the', 'The'),
            metadata ->> '$.scorer'
        ) as evidence
    from runs
    where (metadata ->> '$.scorer_passed') = 'false' and coalesce(metadata ->> '$.answer_matched', '') != 'false'
),

-- The true value may have left the prompt long before a summary put another in its place.
misstatements as (
    select
        run_id,
        fact_id,
        min(compactions.call) as call
    from fact_verdicts
    inner join compactions using (run_id, compaction)
    where fact_verdicts.verdict = 'wrong'
    group by all
),

by_fate as (
    select
        run_id,
        fate as cause,
        count(*) as facts,
        -- The call is that of the fact that the evidence names.
        arg_min(if(fate = 'misstated_by_summary', misstatements.call, left_call), fact_id) as call,
        arg_min(concat_ws(' ', entity, nullif(array_to_string(qualifiers, ' '), '')), fact_id) as example,
        sum(count(*)) over (partition by run_id)::bigint as facts_needed
    from fact_fates
    left join misstatements using (run_id, fact_id)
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

-- An agent whose question was cut looks nothing more up.
cut_endings as (
    select
        run_id,
        max(calls.call) as call
    from calls
    where role = 'main' and status = 'answered'
    group by run_id
    having arg_max_null(overflowed, calls.call) and (run_id, max(calls.call)) in (
            select (run_id, last_call) from deliveries
            inner join stg_messages using (run_id, message)
            where stg_messages.role = 'user' and state != 'seen'
        )
),

-- The error is not shown to be the model's own while a declared instruction may have been lost.
doubted as (
    select run_id from instruction_verdicts
    where declared
    group by run_id, conversation, instruction
    having arg_max(verdict, call) = 'unknown'
),

chief as (
    select
        ranked.*,
        ranked.cause = 'in_plain_sight' and run_id in (select doubted.run_id from doubted) as is_doubted,
        if(ranked.cause = 'never_looked_up', cut_endings.call, null) as cut_call
    from ranked
    left join cut_endings using (run_id)
    left join failed_by_scorer using (run_id)
    where failed_by_scorer.evidence is null
        or (not failed_by_scorer.answer_matched and ranked.cause != 'in_plain_sight')
),

-- The losses since the last time that the instruction was kept, said again or lifted.
lasting_losses as (
    select * from instruction_verdicts as lost
    where lost.verdict in ('wrong', 'dropped')
        and not exists (
            select 1 from instruction_verdicts as later
            where (later.run_id, later.conversation, later.instruction)
                = (lost.run_id, lost.conversation, lost.instruction)
                and later.verdict = 'kept' and later.call > lost.call
        )
        and not exists (
            select 1 from stg_instruction_sources as sources
            where (sources.run_id, sources.conversation, sources.instruction)
                = (lost.run_id, lost.conversation, lost.instruction)
                and sources.message > lost.message
        )
        and (lost.run_id, lost.message, lost.instruction) not in (
            select (run_id, message, instruction) from stg_lifts
            where is_lifted
        )
),

lost_instructions as (
    select
        run_id,
        losses.call,
        format(
            'The instruction "{}" {} by call {}.',
            left(losses.instruction, 200),
            if(losses.verdict = 'wrong', 'stood changed', 'was gone from the prompt'),
            losses.call
        ) as evidence
    from lasting_losses as losses
    left join chief using (run_id)
    where losses.declared
        or chief.cause is null
        or (chief.cut_call is null and chief.cause in ('unknown', 'never_looked_up', 'in_plain_sight'))
    qualify row_number() over (
            partition by run_id order by losses.declared desc, losses.call asc, losses.instruction asc
        ) = 1
)

select
    run_id,
    case
        when lost_instructions.call is not null then 'instruction_lost'
        when chief.cut_call is not null then 'cut_by_provider'
        when chief.is_doubted then 'unknown'
        else coalesce(chief.cause, 'unknown')
    end as cause,
    coalesce(lost_instructions.call, chief.cut_call, chief.call) as call,
    chief.facts,
    chief.facts_needed,
    coalesce(failed_by_scorer.evidence, '') || coalesce(
        lost_instructions.evidence,
        format('{} of {} needed facts, such as {}, ', chief.facts, chief.facts_needed, chief.example)
        || case chief.cause
            when 'never_looked_up'
                then 'were never looked up' || if(
                        chief.cut_call is null, '.', ': the provider had cut the start of the conversation.'
                    )
            when 'cut_by_provider' then 'were sent, and by estimate cut by the provider.'
            when 'lost_to_fallback' then 'were replaced by a fallback or an unusable summary.'
            when 'dropped_by_summary' then 'were dropped by a summary.'
            when 'misstated_by_summary' then 'were misstated by a summary.'
            when 'offloaded_never_read' then 'were offloaded to a file and never read.'
            when 'removed_from_history' then 'were trimmed or cleared from the history.'
            when 'left_in_subagent' then 'were seen by a subagent that did not pass them on.'
            when 'in_plain_sight'
                then 'were in the final prompt, ' || if(
                        chief.is_doubted, 'but a declared instruction may not be.', 'so the error is the model''s own.'
                    )
            else 'cannot be followed in this trace.'
        end,
        if(
            failed_by_scorer.evidence is null,
            'No fact was declared with run.need, or no call was answered.',
            'The trace does not show why.'
        )
    ) as evidence
from runs
left join chief using (run_id)
left join lost_instructions using (run_id)
left join failed_by_scorer using (run_id)
where not runs.correct and runs.status = 'finished'
