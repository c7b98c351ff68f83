-- One row per form of a summarised message: a summariser may be given it as the agent saw it, or before a rewrite.
with forms as (
    select
        summarised.run_id,
        summarised.compaction,
        summarised.message,
        unnest([summarised.message, earlier.message]) as form
    from departures as summarised
    left join departures as earlier on summarised.run_id = earlier.run_id and summarised.message = earlier.successor
    where summarised.fate = 'summarised'
)

select distinct
    forms.*,
    earlier.summary,
    stg_messages.role != 'tool' or stg_messages.attachments > 0 as in_blocks,
    stg_messages.is_redacted,
    stg_messages.is_blinded,
    stg_messages.text != '' as has_text
from forms
inner join stg_messages on forms.run_id = stg_messages.run_id and forms.form = stg_messages.message
left join stg_compactions as earlier on forms.run_id = earlier.run_id and forms.form = earlier.message
