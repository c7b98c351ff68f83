-- One row per declared fact and message that holds it. The run's own summaries are judged in fact_verdicts instead.
-- Public.
select
    run_id,
    fact_id,
    message
from stg_sightings
order by run_id, fact_id, message
