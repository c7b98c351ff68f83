-- One row if any check that only warns needs a reader's word, and lacks it.
create temporary view gate_open_questions as
select
    string_agg(distinct kind, ', ' order by kind) as kinds,
    count(distinct run_id) as runs
from gate_checks
where answer = 'open' and result = 'unknown'
having count(*) > 0;
