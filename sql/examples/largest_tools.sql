-- Which tool fills the window? A result is sent again at every call until it leaves the prompt.
with results as (
    select
        tool_results.name as tool,
        length(any_value(tool_results.result)) as characters,
        count(calls.call) as times_sent
    from tool_results
    left join prompts using (run_id, conversation, message)
    left join calls
        on prompts.run_id = calls.run_id
            and prompts.conversation = calls.conversation
            and calls.call between prompts.first_call and prompts.last_call
    group by tool_results.run_id, tool_results.call, tool_results.message, tool_results.name
)

select
    tool,
    count(*) as results,
    sum(characters) as characters,
    max(characters) as largest,
    sum(characters * times_sent) as characters_sent
from results
group by tool
order by characters_sent desc
