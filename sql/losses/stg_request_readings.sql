-- One row per request that the agent had not dealt with, that a summary seems to leave out, and that the agent did
-- not take up later. A reader may yet find it there in other words.
select
    stg_asks.*,
    stg_compactions.summary,
    if(stg_compactions.is_readable, md5(concat_ws(chr(0), 'task', stg_asks.text, stg_compactions.summary)), null)
        as question
from stg_asks
inner join stg_compactions using (run_id, compaction)
where not stg_asks.is_withdrawn and stg_asks.held < 0.4 and stg_asks.taken_up < 0.5
    -- An answer need not repeat the request's words, so any trace of them counts.
    and stg_asks.worked_on < if(stg_asks.was_answered, 0.3, 0.7)
