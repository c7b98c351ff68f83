"""Finds the batch at which each arm's results changed most."""

from collections import defaultdict
from collections.abc import Iterator
from math import asin, sqrt

from rotwatch.trace.schema import Row

_RATES = ("correct_rate", "kept_rate", "instructions_kept_rate")
_COUNTS = ("runs_with_errors", "runs_not_finished", "runs_unknown")
# In standard errors. The usual two would be passed by chance, with so many arms, measures and batches to choose from.
_CLEAR = 3


def shifts(trend: list[Row]) -> list[Row]:
    """Returns each arm's sharpest change, the sharpest first. It is one that `lasted` since a batch, or is of one."""
    nights = defaultdict(list)
    for row in trend:
        nights[row["arm"]].append(row | {count: row[count] / row["runs"] if row["runs"] else None for count in _COUNTS})
    found = ([split for measure in (*_RATES, *_COUNTS) for split in _splits(own, measure)] for own in nights.values())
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
        for end in dict.fromkeys((len(known), at + 1)):
            (before, others), (after, own) = pooled(known[:at] + known[end:]), pooled(known[at:end])
            if round(after - before, 9):
                sharpness = abs(_steadied(after, own) - _steadied(before, others)) / sqrt(1 / own + 1 / others)
                place = {"arm": known[at]["arm"], "batch": known[at]["batch"], "measure": measure}
                span = {"batches": end - at, "lasted": end == len(known), "before": before, "after": after}
                yield place | span | {"sharpness": sharpness, "is_clear": sharpness >= _CLEAR}


def _steadied(rate: float, runs: int) -> float:
    """Anscombe's transform, whose error is the same at any rate, so that one rare failure is no clear change."""
    return 2 * asin(sqrt((rate * runs + 3 / 8) / (runs + 3 / 4)))
