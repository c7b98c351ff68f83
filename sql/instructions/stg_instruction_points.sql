-- One row per instruction and change of history after it was given. `is_held` if a message that gave it is still there.
-- Empty without: stg_instruction_sources.
with tasks as (
    select
        run_id,
        stg_arrivals.conversation,
        stg_arrivals.step,
        min(stg_arrivals.step) over (partition by run_id, stg_arrivals.conversation) as first_step
    from stg_arrivals
    semi join stg_tasks using (run_id, message)
),

given as (
    select
        sources.*,
        texts.step,
        texts.voice,
        -- A skill, or a manner that a later request came with, holds until the user sets the next task.
        (
            select min(tasks.step) from tasks
            where tasks.run_id = sources.run_id
                and tasks.conversation = sources.conversation
                and tasks.step > texts.step
                and not sources.declared
                and (texts.voice = 'skill' or (sources.reach = 'this task' and texts.step > tasks.first_step))
        ) as ends_at
    from stg_instruction_sources as sources
    inner join stg_instruction_texts as texts using (run_id, conversation, message)
    -- A system prompt that repeats what the user said, as a pin does, is where it was kept, not where it came from.
    qualify texts.voice != 'system' or coalesce(texts.step < min(texts.step) filter (where texts.voice = 'user') over (
            partition by run_id, conversation, sources.instruction
        ), true)
),

-- One that was only found is followed no further once many changes in a row have lacked its words.
followed as (
    select
        stg_history_changes.*,
        stg_instruction_traces.instruction,
        stg_instruction_traces.verdict is not null as is_given_up
    from stg_history_changes
    inner join stg_instruction_traces using (run_id, conversation, step)
),

standing as (
    select
        given.* exclude (step),
        changes.* exclude (run_id, conversation, instruction),
        exists(
            select 1 from stg_presence
            where stg_presence.run_id = given.run_id
                and stg_presence.conversation = given.conversation
                and stg_presence.message = given.message
                and changes.step between stg_presence.first_step and stg_presence.last_step
        ) as is_in_the_prompt
    from given
    inner join followed as changes using (run_id, conversation, instruction)
    where given.step <= changes.step and (given.ends_at is null or changes.step < given.ends_at)
)

select
    run_id,
    conversation,
    standing.instruction,
    standing.step,
    standing.call,
    standing.compaction,
    bool_or(standing.declared) as declared,
    bool_or(standing.is_in_the_prompt) as is_held,
    bool_or(standing.is_given_up) as is_given_up,
    max(standing.message) as message,
    bool_and(standing.voice = 'system') as is_the_systems
from standing
group by run_id, conversation, standing.instruction, standing.step, standing.call, standing.compaction
-- One that is held can only be contradicted, by a summary.
having not is_held or (standing.compaction is not null and bool_or(standing.declared))
