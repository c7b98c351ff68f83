-- What each kind in findings/ says of a run, the kinds that look across runs included.
-- Computed on each query.
from run_judgements
union all by name
from judgements_across_runs
