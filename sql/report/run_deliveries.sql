-- One row per message and series of calls that were sent it and may not have seen it.
select * from deliveries
where list_contains(getvariable('runs'), run_id) and state != 'seen'
order by run_id, message, first_call
