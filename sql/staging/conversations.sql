-- One row per row of the trace's table.
select
    *,
    'langchain' as harness
from trace_conversations
