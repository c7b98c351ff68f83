"""Each arm against a baseline: the rows of differences.sql, and how sure `rotwatch compare` is of each."""

import duckdb

from rotwatch.gate.stats.arms import MEASURES, load_arms
from rotwatch.report.queries import rows
from rotwatch.trace.schema import Row

# Comparing every arm with every other takes time in line with arms times runs.
_MAX_ARMS_TIMES_RUNS = 5_000


def differences(
    db: duckdb.DuckDBPyConnection, batch: str, order: list[str], leader: str | None, runs: int
) -> list[Row]:
    """Compares each arm with each baseline. In a large batch, those are only the first arm and the `leader`."""
    if len(order) < 2:
        return []
    # Imported here, since it brings in scipy.
    from rotwatch.gate.stats.compare import compare

    is_small = len(order) * runs <= _MAX_ARMS_TIMES_RUNS
    baselines = [arm for arm in order if is_small or arm in (order[0], leader)]
    if not (paired := rows(db, "differences", baselines=baselines, measures=MEASURES)):
        return []
    arms = load_arms(db, batch)
    tests: dict[tuple[str, str, str], Row] = {}
    for a, b in {tuple(sorted((row["baseline"], row["arm"]))) for row in paired}:
        for contrast in compare(arms[a], arms[b]).contrasts:
            if not contrast.compacted_only:
                found = contrast.difference
                either_way = {"significant": found.significant, "questions_needed": found.questions_needed}
                tests[a, b, contrast.measure] = either_way | {"low": found.low, "high": found.high}
                tests[b, a, contrast.measure] = either_way | {"low": -found.high, "high": -found.low}
    return [
        row | {"test": test} for row in paired if (test := tests.get((row["baseline"], row["arm"], row["measure"])))
    ]
