-- One row per message and the rewritten form that took its place, unless that is a stub: is its content still there?
with readings as (
    select
        *,
        carries in ('work', 'progress', 'a detail') as has_content
    from stg_rewrite_readings
),

endings as (
    select
        run_id,
        readings.message,
        readings.successor,
        bool_or(stg_helper_calls.ending in ('cut', 'stopped')) as ended_badly,
        bool_or(stg_helper_calls.ending = 'unknown') as ended_oddly
    from readings
    inner join stg_helper_calls using (run_id)
    where list_contains(readings.writers, stg_helper_calls.call)
    group by all
)

select
    readings.run_id,
    readings.message,
    readings.successor,
    case
        when endings.ended_badly then 'cleared'
        when rewritten.is_blinded then if(rewritten.chars >= original.chars, 'rewritten', 'unknown')
        when original.is_blinded and readings.run_id in (select helpers.run_id from stg_helper_calls as helpers)
            then 'unknown'
        when original.is_blinded then if(rewritten.chars >= 0.8 * original.chars, 'rewritten', 'cleared')
        when readings.writers is null then if(readings.change = 'lost', 'cleared', 'rewritten')
        -- A model's summary of one message, held to the rules for a summary of many.
        when not readings.was_shown then if(original.is_redacted, 'unknown', 'cleared')
        when readings.shape is not null and not (readings.shape = 'all but empty' and readings.has_content)
            then 'cleared'
        when readings.sounds_failed and not readings.has_content then 'cleared'
        when endings.ended_oddly or (readings.language != 'english' and not readings.has_content) then 'unknown'
        else 'rewritten'
    end as verdict
from readings
inner join stg_messages as original using (run_id, message)
left join endings using (run_id, message, successor)
inner join stg_messages as rewritten on readings.run_id = rewritten.run_id and readings.successor = rewritten.message
