-- Every row of every view in findings/, under its kind.
select
    'overflow' as kind,
    *
from overflow
union all
select
    'summary_fallback' as kind,
    *
from summary_fallback
union all
select
    'summary_missing' as kind,
    *
from summary_missing
union all
select
    'summary_unusable' as kind,
    *
from summary_unusable
union all
select
    'summary_blind' as kind,
    *
from summary_blind
union all
select
    'history_lost' as kind,
    *
from history_lost
union all
select
    'offload_lost' as kind,
    *
from offload_lost
union all
select
    'compaction_ineffective' as kind,
    *
from compaction_ineffective
union all
select
    'task_lost' as kind,
    *
from task_lost
union all
select
    'goal_drift' as kind,
    *
from goal_drift
union all
select
    'refetch' as kind,
    *
from refetch
union all
select
    'orphan_tool_result' as kind,
    *
from orphan_tool_result
union all
select
    'arguments_clipped' as kind,
    *
from arguments_clipped
