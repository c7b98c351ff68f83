"""The interval, the test and the sample size for differences paired by question."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

# scipy loads its `stats` on first use, which takes a second.
import scipy

ALPHA = 0.05
POWER = 0.8
# What to plan for when the data show no difference at all, unless they already rule it out.
DEFAULT_DIFFERENCE = 0.1
# With fewer, even a change in the same direction on every question has a two-sided p above ALPHA.
FEWEST_QUESTIONS = 6
_RESAMPLES = 9_999
_TIE = 1e-12


@dataclass(frozen=True)
class Difference:
    """The mean of per-question differences between two rates, with its 95% interval and two-sided test."""

    mean: float
    low: float
    high: float
    p_value: float
    significant: bool
    # About how many questions would show a difference of `planned_for`. None when these already do.
    questions_needed: int | None
    planned_for: float | None


def paired_difference(differences: Sequence[float]) -> Difference:
    values = _without_rounding_noise(differences)
    mean = float(values.mean())
    # Half an imagined question each way, as large as the largest seen, keeps the interval open when few
    # questions differ. For right-or-wrong answers this is Agresti and Min's adjustment.
    largest = float(np.abs(values).max()) or 1.0
    size = len(values) + 1
    centre = float(values.sum()) / size
    spread = math.sqrt((float(values @ values) + largest**2 - size * centre**2) / (size - 1))
    margin = (
        float(scipy.stats.t.ppf(1 - ALPHA / 2, len(values) - 1)) * spread / math.sqrt(size) if size > 2 else math.inf
    )
    low = max(-1.0, min(mean, centre - margin))
    high = min(1.0, max(mean, centre + margin))
    p_value = sign_flip_p_value(differences)
    if p_value < ALPHA and (low > 0 or high < 0):
        return Difference(mean, low, high, p_value, True, None, None)
    planned_for = abs(mean) if abs(mean) > _TIE else min(DEFAULT_DIFFERENCE, high)
    # A normal approximation, and a rough one, since the difference that it plans for is itself noisy.
    deviations = scipy.stats.norm.ppf(1 - ALPHA / 2) + scipy.stats.norm.ppf(POWER)
    needed = max(math.ceil((deviations * spread / planned_for) ** 2), size, FEWEST_QUESTIONS)
    return Difference(mean, low, high, p_value, False, needed, planned_for)


def sign_flip_p_value(differences: Sequence[float], alternative: Literal["two-sided", "less"] = "two-sided") -> float:
    """Returns the p-value of a sign-flip test: if the arms are alike, each difference could have either sign."""
    values = _without_rounding_noise(differences)
    values = values[values != 0]
    if not len(values):
        return 1.0
    if np.ptp(np.abs(values)) < _TIE:
        # Differences of one size leave only their signs to count: McNemar's exact test.
        return float(scipy.stats.binomtest(int((values > 0).sum()), len(values), alternative=alternative).pvalue)
    # Exact up to 13 differences, whose signs have fewer arrangements than _RESAMPLES. Seeded draws beyond that.
    test = scipy.stats.permutation_test(
        (values,),
        np.mean,
        permutation_type="samples",
        alternative=alternative,
        n_resamples=_RESAMPLES,
        batch=500,
        rng=0,
    )
    return float(test.pvalue)


def _without_rounding_noise(differences: Sequence[float]) -> np.ndarray:
    values = np.asarray(differences, dtype=float)
    return np.where(np.abs(values) < _TIE, 0.0, values)
