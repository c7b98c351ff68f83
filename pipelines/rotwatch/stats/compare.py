"""Compares two arms question by question."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.stats.paired import Difference, paired_difference
from rotwatch.toml_files import suggestion

MEASURES = ("correct", "overflowed", "kept", "wrong", "dropped", "kept_with_fallbacks")


class QuestionRate(NamedTuple):
    rate: float
    compacted: bool


class Rate(NamedTuple):
    """A row of `arm_rates`."""

    hits: int
    total: int
    rate: float
    low: float | None
    high: float | None


class Noise(NamedTuple):
    """A row of `repeat_noise`."""

    measure: str
    repeats: int
    questions: int
    varied_questions: int
    lowest_rate: float
    highest_rate: float


@dataclass(frozen=True)
class Arm:
    batch: str
    name: str
    runs: int
    # Runs that failed or never ended. They have no score, and their questions may go unpaired.
    unfinished_runs: int
    reference_model: bool
    # Measure -> question -> rate.
    rates: dict[str, dict[str, QuestionRate]]
    noise: tuple[Noise, ...]
    # Measure -> the rate over all of the arm's runs, paired or not.
    totals: dict[str, Rate] = field(default_factory=dict)


@dataclass(frozen=True)
class Contrast:
    """One measure on the questions that both arms have it for. Each question weighs the same."""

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
    a: Arm
    b: Arm
    contrasts: tuple[Contrast, ...]

    @property
    def labels(self) -> tuple[str, str]:
        if self.a.batch == self.b.batch:
            return self.a.name, self.b.name
        return f"{self.a.name} of {self.a.batch}", f"{self.b.name} of {self.b.batch}"

    def sentence(self, contrast: Contrast) -> str:
        """What a contrast shows, in plain words."""
        difference = contrast.difference
        if difference.significant:
            direction = "higher" if difference.mean > 0 else "lower"
            return f"{self.labels[1]} is {abs(difference.mean) * 100:.1f} points {direction} than {self.labels[0]}."
        assert difference.questions_needed and difference.planned_for
        return (
            f"The data can't tell the arms apart. About {_round_up(difference.questions_needed):,} questions "
            f"would show a difference of {difference.planned_for * 100:.3g} points; there are {contrast.questions}."
        )


def compare_arms(db: duckdb.DuckDBPyConnection, batch: str, a: str, b: str) -> Comparison:
    """Two arms of one batch, on a connection that has the views."""
    arms = load_arms(db, batch)
    return compare(pick(arms, a, batch), pick(arms, b, batch))


def compare(a: Arm, b: Arm) -> Comparison:
    compacted = {
        question for arm in (a, b) for rates in arm.rates.values() for question in rates if rates[question].compacted
    }
    contrasts = []
    for measure in MEASURES:
        if measure == "kept_with_fallbacks" and all(arm.rates[measure] == arm.rates["kept"] for arm in (a, b)):
            continue
        questions = paired_questions(a, b, measure)
        if questions:
            contrasts.append(_contrast(a, b, measure, questions, compacted_only=False))
        # Fidelity exists only where there was a compaction, so there is nothing to narrow down.
        if measure == "correct" and (narrowed := [question for question in questions if question in compacted]):
            contrasts.append(_contrast(a, b, measure, narrowed, compacted_only=True))
    return Comparison(a, b, tuple(contrasts))


def paired_questions(a: Arm, b: Arm, measure: str) -> list[str]:
    return sorted(a.rates[measure].keys() & b.rates[measure].keys())


def load_arms(db: duckdb.DuckDBPyConnection, batch: str) -> dict[str, Arm]:
    """Every arm of a batch. To compare many pairs, load them once and call `compare` for each."""
    runs = db.execute(
        """select arm, count(*), count(*) filter (status != 'finished'), coalesce(bool_or(model = 'reference'), false)
        from runs where batch = ? group by arm order by arm""",
        [batch],
    ).fetchall()
    rates: dict[str, dict[str, dict[str, QuestionRate]]] = {arm: {name: {} for name in MEASURES} for arm, *_ in runs}
    wanted = "where batch = ? and list_contains(?, measure)"
    query = f"select arm, measure, question, rate, compacted from question_rates {wanted}"
    for arm, measure, question, rate, compacted in db.execute(query, [batch, MEASURES]).fetchall():
        rates[arm][measure][question] = QuestionRate(rate, compacted)
    query = f"select arm, {', '.join(Noise._fields)} from repeat_noise {wanted} order by measure"
    noise = db.execute(query, [batch, MEASURES]).fetchall()
    query = f"select arm, measure, {', '.join(Rate._fields)} from arm_rates {wanted}"
    totals = db.execute(query, [batch, MEASURES]).fetchall()
    return {
        arm: Arm(
            batch,
            arm,
            count,
            unfinished,
            reference,
            rates[arm],
            tuple(Noise(*row) for of, *row in noise if of == arm),
            {measure: Rate(*row) for of, measure, *row in totals if of == arm},
        )
        for arm, count, unfinished, reference in runs
    }


def pick(arms: dict[str, Arm], name: str, batch: str) -> Arm:
    if not arms:
        raise RotwatchError(f"batch '{batch}' has no runs. To list the batches: rotwatch sql 'from batches'")
    if name not in arms:
        raise RotwatchError(f"batch '{batch}' has no arm '{name}'. {suggestion(name, arms)}")
    return arms[name]


def _contrast(a: Arm, b: Arm, measure: str, questions: list[str], compacted_only: bool) -> Contrast:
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
    """To two digits, as the estimate is good for no more."""
    step: int = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / step) * step
