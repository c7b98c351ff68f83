-- One row per arm that is in the batch or named by the policy, with the rules that hold for it.
create temporary table gate_rules as
with rules as (
    select
        unnest(
            from_json(
                getvariable('gate') -> 'rules',
                '[{"arm": "varchar", "own_keys": "varchar[]", "control": "varchar[]", "allow_unknown": "varchar[]",
                "allow_unread": "varchar[]", "needs_summaries": "boolean", "severity": "map(varchar, varchar)",
                "max_dropped_rate": "double", "max_wrong_rate": "double", "max_failed_rate": "double",
                "max_unfinished_rate": "double", "min_correct_rate": "double",
                "max_finding_rate": "map(varchar, double)"}]'
            ),
            recursive := true
        )
)

select
    arm,
    own_keys,
    needs_summaries,
    severity,
    max_dropped_rate,
    max_wrong_rate,
    min_correct_rate,
    max_finding_rate,
    coalesce(max_unfinished_rate, 0) as max_unfinished_rate,
    coalesce(max_failed_rate, 0) as max_failed_rate,
    coalesce(control, []) as control,
    coalesce(allow_unknown, []) as allow_unknown,
    coalesce(allow_unread, []) as allow_unread
from rules;
