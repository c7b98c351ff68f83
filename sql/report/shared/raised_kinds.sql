-- One row per run with a finding: the kinds that are errors and those that are warnings. A list of none is null.
select
    run_id,
    list(distinct kind order by kind) filter (where severity = 'error') as errors,
    list(distinct kind order by kind) filter (where severity = 'warning') as warnings
from ruled_findings
group by run_id
