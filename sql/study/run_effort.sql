-- One row per run: the work that it took, in its subagents and summarisers too.
with tools as (
    select
        run_id,
        count(*) as tool_calls,
        count(*) filter (where name = 'read_file') as read_file_calls,
        count(*) filter (where name = 'grep') as grep_calls,
        count(*) filter (where name = 'compact_conversation') as compact_calls
    from tool_runs
    group by run_id
),

raised as (
    select
        run_id,
        count(*) filter (where kind = 'refetch') as refetches,
        bool_or(kind = 'goal_drift') as drifted
    from run_judgements
    where result = 'failed'
    group by run_id
),

recovered as (
    select
        run_id,
        bool_or(folder = 'conversation_history') as read_history,
        bool_or(folder = 'large_tool_results') as read_offloaded
    from read_backs
    group by run_id
)

select
    run_id,
    coalesce(tools.tool_calls, 0) as tool_calls,
    coalesce(tools.read_file_calls, 0) as read_file_calls,
    coalesce(tools.grep_calls, 0) as grep_calls,
    coalesce(tools.compact_calls, 0) as compact_calls,
    coalesce(raised.refetches, 0) as refetches,
    coalesce(raised.drifted, false) as drifted,
    coalesce(recovered.read_history, false) as read_history,
    coalesce(recovered.read_offloaded, false) as read_offloaded,
    run_metrics.sent_tokens + run_metrics.output_tokens as total_tokens
from run_metrics
left join tools using (run_id)
left join raised using (run_id)
left join recovered using (run_id)
