-- One row per kind of finding. `otherwise` is the reason given when a run offers its check nothing to judge.
-- Computed on each query.
select kinds.*
from (
    values
    ('overflow', 'error', 'More was sent than the model received.', 'no call was answered'),
    ('summary_fallback', 'error', 'A placeholder or an error text stands in for a summary.', 'no call was made'),
    ('summary_missing', 'error', 'The history passed the trigger and was not summarised.', 'no trigger was declared'),
    ('summary_unusable', 'error', 'A summary is empty, cut short or not a summary.', 'no summary was written'),
    ('summary_blind', 'error', 'The summariser saw only part of what it replaced.', 'no summary was written'),
    ('history_lost', 'error', 'Messages are gone, with no summary or file in their place.', 'no agent ran'),
    ('offload_lost', 'error', 'An offloaded result cannot be read back.', 'nothing was offloaded'),
    (
        'compaction_ineffective',
        'warning',
        'Compaction left the context large, or ran at every step.',
        'nothing was compacted'
    ),
    ('task_lost', 'warning', 'Neither the prompt nor the summary still states the task.', 'no task was given'),
    (
        'goal_drift',
        'warning',
        'Right after a compaction the agent gave up or asked what to do.',
        'nothing was compacted'
    ),
    ('refetch', 'warning', 'A lookup was repeated after its result left the prompt.', 'no tool ran'),
    ('orphan_tool_result', 'warning', 'A tool result was sent without its request.', 'no tool result was sent'),
    ('arguments_clipped', 'warning', 'A tool''s arguments were cut in the history.', 'no tool request was sent')
) as kinds (kind, severity, meaning, otherwise)
