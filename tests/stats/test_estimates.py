"""The intervals and tests, against scipy, worked examples and simulation."""

import runpy
from pathlib import Path

import duckdb
import pytest
from scipy import stats

from rotwatch.gate.stats.arms import MEASURES, ArmStats, QuestionRate
from rotwatch.gate.stats.baseline import changes
from rotwatch.gate.stats.paired import paired_difference
from rotwatch.resources import resource

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))
DESIGNS = SIMULATION["DESIGNS"]


def interval(questions):
    """The bounds in `arm_rates`, given each question's hits and total."""
    db = duckdb.connect()
    rows = ", ".join(f"('b', 'a', 'm', {hits}, {total})" for hits, total in questions)
    db.execute(f"create view question_rates as from (values {rows}) given(batch, arm, measure, hits, total)")
    [bounds] = db.sql((resource("sql") / "statistics" / "arm_rates.sql").read_text()).select("low", "high").fetchall()
    return bounds


@pytest.mark.parametrize(("right", "questions"), [(3, 3), (0, 4), (2, 5), (5, 6), (18, 24), (190, 200)])
def test_single_answers_get_wilsons_interval_with_students_t(right, questions):
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, questions - 1)) - 1
    low, high = interval([(int(number < right), 1) for number in range(questions)])
    expected = stats.binomtest(right, questions).proportion_ci(level, method="wilson")
    assert (low, high) == pytest.approx(tuple(expected), abs=1e-3)
    assert 0 <= low <= right / questions <= high <= 1


def test_facts_that_share_their_questions_fate_count_as_one():
    assert interval([(50, 50)] * 9 + [(0, 50)] * 3) == pytest.approx(interval([(1, 1)] * 9 + [(0, 1)] * 3))


def test_one_question_gives_no_interval():
    assert interval([(40, 50)]) == (None, None)


@pytest.mark.parametrize("design", list(DESIGNS)[1:5])
@pytest.mark.parametrize("rate", [0.5, 0.95])
def test_intervals_cover_the_true_rate(design, rate):
    covered, _ = SIMULATION["rate_coverage"](DESIGNS[design], rate, 1000)
    assert covered >= 0.93


def test_paired_intervals_cover_and_equal_arms_are_rarely_told_apart():
    design = DESIGNS["24 questions, 1 answer each"]
    covered, called = SIMULATION["paired_outcomes"](design, 0.8, 0, 200)
    assert covered >= 0.93 and called <= 0.05


def test_22_against_18_of_24_cannot_be_told_apart_and_the_size_it_asks_for_can():
    differences = [1] * 5 + [-1] + [0] * 18
    result = paired_difference(differences)
    assert result.mean == pytest.approx(4 / 24)
    assert result.p_value == pytest.approx(2 * (1 + 6) / 2**6)
    assert not result.significant and result.low < 0 < result.high
    assert 48 < result.questions_needed <= 96
    assert paired_difference(differences * 4).significant


def test_a_small_steady_loss_is_significant():
    result = paired_difference([-0.01 * (1 + number % 4) for number in range(10)])
    assert result.p_value == pytest.approx(2 / 2**10)
    assert result.significant and result.high < 0


@pytest.mark.parametrize("differences", [[0], [1], [0] * 24, [1e-16] * 24, [-1] * 5])
def test_too_little_evidence_leaves_the_interval_open(differences):
    result = paired_difference(differences)
    assert not result.significant and result.low < result.high
    assert result.questions_needed > len(differences)


def arms(measure, **rates):
    empty = {name: {} for name in MEASURES}
    by_question = {name: {f"q{n}": QuestionRate(rate, False) for n, rate in enumerate(rates[name])} for name in rates}
    return {name: ArmStats("b", name, 1, 0, False, empty | {measure: by_question[name]}, ()) for name in rates}


@pytest.mark.parametrize(("measure", "before", "after"), [("correct", 1, 0), ("kept", 0.9, 0.8), ("wrong", 0, 0.1)])
def test_only_a_change_for_the_worse_counts_against_a_baseline(measure, before, after):
    old, new = arms(measure, a=[before] * 6), arms(measure, a=[after] * 6)
    assert [change.p_value for change in changes(old, new)] == [pytest.approx(1 / 64)]
    assert [change.p_value for change in changes(new, old)] == [1]


def test_baseline_tests_share_their_error_rate_with_those_that_could_fail():
    old = arms("correct", a=[1] * 6, b=[1] * 6, few=[1] * 3, gone=[1] * 6)
    new = arms("correct", a=[0] * 6, b=[1] * 6, few=[0] * 3)
    found = {change.arm: change.p_value for change in changes(old, new)}
    assert found == {"a": pytest.approx(2 / 64), "b": 1, "few": None, "gone": None}
