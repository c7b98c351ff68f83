-- One row per conversation in a named thread: did it begin with none of what an earlier one of that thread said?
-- The earlier one is the same agent's, in this run or another of the same batch, arm and task.
-- severity: warning
-- meaning: A later request of a thread came with none of its history.
-- not applicable: no thread was named
-- remedy keep_the_history: Keep the thread's history in a store or checkpointer that outlives the request, and that all
--     workers share. Give unrelated requests thread ids of their own.
-- Computed on each query.
with starts as (
    select
        thread_starts.*,
        first_value(if(was_answered, struct_pack(run_id, call, root), null) ignore nulls) over (
            of_thread rows between unbounded preceding and 1 preceding
        ) as earlier,
        -- The same request again is another attempt or another sample.
        count(*) over (
            partition by runs.batch, runs.arm, runs.task, thread_starts.thread_id, speaker, request
            order by thread_starts.started_at, run_id, call
        ) > 1 as is_repeat
    from thread_starts
    inner join runs using (run_id)
    window of_thread as (
        partition by runs.batch, runs.arm, runs.task, thread_starts.thread_id, speaker
        order by thread_starts.started_at, run_id, call
    )
)

select
    run_id,
    call,
    if(
        (earlier.run_id != run_id or earlier.root != root) and not (opens_with_history or is_repeat), 'failed', 'passed'
    ) as result,
    case
        when result = 'failed'
            then format(
                    'Thread {} began at call {} of run {}, and "{}" came with none of that history.',
                    left(thread_id, 80), earlier.call, earlier.run_id, coalesce(request_opening, '')
                )
    end as evidence,
    if(result = 'failed', 'keep_the_history', null) as remedy
from starts
