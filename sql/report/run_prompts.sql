-- One row per stretch of a conversation's calls that sent a message at one position.
select * from prompts
where list_contains(getvariable('runs'), run_id)
order by run_id, position, first_call
