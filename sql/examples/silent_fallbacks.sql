-- Where does a placeholder stand in for a summary, and how much history went with it?
select
    runs.arm,
    run_id,
    compactions.call,
    compactions.messages_replaced,
    compactions.summary
from compactions
inner join runs using (run_id)
where compactions.outcome = 'fallback'
order by compactions.messages_replaced desc
