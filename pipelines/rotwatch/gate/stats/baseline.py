"""Tests whether any arm did worse than it did in a baseline batch."""

from dataclasses import dataclass, replace
from statistics import fmean

from rotwatch.gate.stats.arms import ArmStats
from rotwatch.gate.stats.compare import paired_questions
from rotwatch.gate.stats.paired import ALPHA, sign_flip_p_value

# Measure -> the sign of a change for the better.
_WATCHED = {"correct": 1, "kept": 1, "wrong": -1, "instructions_lost": -1}


@dataclass(frozen=True)
class Change:
    """One measure that an arm had in the baseline, on the questions that both batches have it for."""

    arm: str
    measure: str
    questions: int
    baseline_rate: float | None = None
    rate: float | None = None
    # One-sided, and adjusted for the number of tests. None if there are too few questions for any drop to show.
    p_value: float | None = None


def changes(baseline: dict[str, ArmStats], current: dict[str, ArmStats]) -> list[Change]:
    found = [
        _change(before, current.get(name), measure)
        for name, before in baseline.items()
        for measure in _WATCHED
        if before.rates[measure]
    ]
    # The smallest p that n questions can give is 2^-n. A test that can't reach its threshold only burdens the rest,
    # so Tarone's rule leaves it out, and the others share ALPHA equally.
    shares = next(k for k in range(1, len(found) + 2) if sum(_can_reach(change, k) for change in found) <= k)
    return [
        replace(
            change,
            p_value=min(1.0, change.p_value * shares)
            if change.p_value is not None and _can_reach(change, shares)
            else None,
        )
        for change in found
    ]


def _can_reach(change: Change, shares: int) -> bool:
    return 0.5**change.questions * shares < ALPHA


def _change(before: ArmStats, after: ArmStats | None, measure: str) -> Change:
    questions = paired_questions(before, after, measure) if after else []
    if not (after and questions):
        return Change(before.name, measure, 0)
    old, new = ([arm.rates[measure][question].rate for question in questions] for arm in (before, after))
    gains = [_WATCHED[measure] * (second - first) for first, second in zip(old, new, strict=True)]
    return Change(before.name, measure, len(questions), fmean(old), fmean(new), sign_flip_p_value(gains, "less"))
