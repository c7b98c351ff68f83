-- One row per row of the trace's table.
select
    *
from trace_calls
