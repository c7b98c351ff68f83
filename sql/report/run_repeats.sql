-- One row per finding of a repeat, with the earlier result: of the call that its evidence names, the likest request's.
select
    findings.run_id,
    findings.call,
    findings.evidence,
    arg_max(
        tool_runs.message, jaro_winkler_similarity(findings.evidence, concat(tool_runs.name, '(', tool_runs.arguments))
    ) as message
from findings
inner join tool_runs
    on findings.run_id = tool_runs.run_id
        and tool_runs.call = try_cast(regexp_extract(findings.evidence, '(?s).* call (\d+) had ', 1) as int)
where list_contains(getvariable('runs'), findings.run_id) and findings.kind in ('refetch', 'action_repeated')
group by all
order by all
