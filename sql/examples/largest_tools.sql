-- Which tools fill the context?
select
    name as tool,
    count(*) as results,
    sum(length(result)) as characters,
    max(length(result)) as largest
from tool_results
group by name
order by characters desc
