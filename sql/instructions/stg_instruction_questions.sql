-- One row per instruction and step that the rules left unknown, with the text that could settle it.
select
    readings.run_id,
    readings.conversation,
    readings.instruction,
    readings.step,
    string_agg(texts.text, chr(10) order by texts.message) as text,
    md5(concat_ws(chr(0), 'instruction', readings.instruction, string_agg(texts.text, chr(10) order by texts.message)))
        as question
from stg_instruction_readings as readings
inner join stg_instruction_texts as texts
    on readings.run_id = texts.run_id
        and readings.conversation = texts.conversation
        and list_contains(readings.to_read, texts.message)
where readings.verdict = 'unknown'
group by readings.run_id, readings.conversation, readings.instruction, readings.step
