-- One row per reason for which checks did not apply, so that each reason takes one line of output.
create temporary view gate_skipped_checks as
select
    reason,
    string_agg(distinct kind, ', ' order by kind) as kind,
    string_agg(distinct arm, ', ' order by arm) as arms,
    count(distinct run_id) as runs
from gate_checks
where result = 'not_applicable'
group by reason
order by all;
