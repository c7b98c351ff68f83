"""Finds the batch at which each arm's results changed most."""

from collections import defaultdict
from collections.abc import Iterator
from math import sqrt

from rotwatch.trace.schema import Row

_MEASURES = ("correct_rate", "kept_rate", "instructions_kept_rate", "error_rate")
# In standard errors. The usual two would be passed by chance, with so many arms, measures and batches to choose from.
_CLEAR = 3


def shifts(trend: list[Row]) -> list[Row]:
    """Returns each arm's sharpest change between its runs before a batch and those since, the sharpest first."""
    nights = defaultdict(list)
    for row in trend:
        nights[row["arm"]].append(row | {"error_rate": row["runs_with_errors"] / row["runs"] if row["runs"] else None})
    found = ([split for measure in _MEASURES for split in _splits(own, measure)] for own in nights.values())
    sharpest = [max(splits, key=lambda split: split["sharpness"]) for splits in found if splits]
    return sorted(sharpest, key=lambda split: -split["sharpness"])


def _splits(nights: list[Row], measure: str) -> Iterator[Row]:
    # A run counts once however many facts it has, since those share one fate too often.
    size = "scored" if measure == "correct_rate" else "runs"
    known = [night for night in nights if night[measure] is not None]

    def pooled(some: list[Row]) -> tuple[float, int]:
        runs = sum(night[size] for night in some)
        return sum(night[measure] * night[size] for night in some) / runs, runs

    for at in range(1, len(known)):
        (before, earlier), (after, later), (rate, _) = pooled(known[:at]), pooled(known[at:]), pooled(known)
        if round(after - before, 9):
            sharpness = abs(after - before) / sqrt(rate * (1 - rate) * (1 / earlier + 1 / later))
            place = {"arm": known[at]["arm"], "batch": known[at]["batch"], "measure": measure}
            yield place | {"before": before, "after": after, "sharpness": sharpness, "is_clear": sharpness >= _CLEAR}
