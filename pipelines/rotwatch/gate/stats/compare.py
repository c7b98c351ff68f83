"""Compares two arms question by question."""

import math
from dataclasses import dataclass
from statistics import fmean

from rotwatch.gate.stats.arms import MEASURES, ArmStats
from rotwatch.gate.stats.paired import Difference, paired_difference

# Each of these counts more cases than another measure, and is left out where there are none.
_WIDER = {"solved": "correct", "kept_with_fallbacks": "kept"}


@dataclass(frozen=True)
class Contrast:
    """One measure on the questions that both arms have it for. Each question weighs the same.

    Its rates can therefore differ from those of `arm_rates`, which pools hits. Its p is not adjusted for the number of
    measures.
    """

    measure: str
    compacted_only: bool
    questions: int
    unpaired_questions: int
    rate_a: float
    rate_b: float
    difference: Difference  # B minus A
    # The questions on which B's rate is above A's, and below it.
    higher: int
    lower: int


@dataclass(frozen=True)
class Comparison:
    a: ArmStats
    b: ArmStats
    contrasts: tuple[Contrast, ...]

    @property
    def labels(self) -> tuple[str, str]:
        if self.a.batch == self.b.batch:
            return self.a.name, self.b.name
        return f"{self.a.name} of {self.a.batch}", f"{self.b.name} of {self.b.batch}"

    def sentence(self, contrast: Contrast) -> str:
        """Says what a contrast shows, in plain words."""
        difference = contrast.difference
        if difference.significant:
            direction = "higher" if difference.mean > 0 else "lower"
            return f"{self.labels[1]} is {abs(difference.mean) * 100:.1f} points {direction} than {self.labels[0]}."
        assert difference.questions_needed and difference.planned_for
        return (
            f"The data can't tell the arms apart. About {_round_up(difference.questions_needed):,} questions "
            f"would show a difference of {difference.planned_for * 100:.3g} points; there are {contrast.questions}."
        )


def compare(a: ArmStats, b: ArmStats) -> Comparison:
    compacted = {
        question for arm in (a, b) for rates in arm.rates.values() for question in rates if rates[question].compacted
    }
    contrasts = []
    for measure in MEASURES:
        if measure in _WIDER and all(arm.rates[measure] == arm.rates[_WIDER[measure]] for arm in (a, b)):
            continue
        questions = paired_questions(a, b, measure)
        if questions:
            contrasts.append(_contrast(a, b, measure, questions, compacted_only=False))
        # Fidelity exists only where there was a compaction, so there is nothing to narrow down.
        if measure == "correct" and (narrowed := [question for question in questions if question in compacted]):
            contrasts.append(_contrast(a, b, measure, narrowed, compacted_only=True))
    return Comparison(a, b, tuple(contrasts))


def contrast_of(a: ArmStats, b: ArmStats, measure: str) -> Contrast | None:
    questions = paired_questions(a, b, measure)
    return _contrast(a, b, measure, questions, compacted_only=False) if questions else None


def paired_questions(a: ArmStats, b: ArmStats, measure: str) -> list[str]:
    return sorted(a.rates[measure].keys() & b.rates[measure].keys())


def _contrast(a: ArmStats, b: ArmStats, measure: str, questions: list[str], compacted_only: bool) -> Contrast:
    rates_a, rates_b = ([arm.rates[measure][question].rate for question in questions] for arm in (a, b))
    gaps = [second - first for first, second in zip(rates_a, rates_b, strict=True)]
    unpaired = 0 if compacted_only else len(a.rates[measure].keys() ^ b.rates[measure].keys())
    higher, lower = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
    return Contrast(
        measure,
        compacted_only,
        len(questions),
        unpaired,
        fmean(rates_a),
        fmean(rates_b),
        paired_difference(gaps),
        higher,
        lower,
    )


def _round_up(number: int) -> int:
    """Rounds up to two digits, as the estimate is good for no more."""
    step: int = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / step) * step
