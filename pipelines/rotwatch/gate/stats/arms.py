"""An arm's rates, as the views of sql/statistics/ give them."""

from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.wording import suggestion

MEASURES = (
    *("correct", "solved", "overflowed", "kept", "wrong", "dropped", "kept_with_fallbacks"),
    *("instructions_kept", "instructions_lost", "instructions_unknown"),
)


class QuestionRate(NamedTuple):
    rate: float
    compacted: bool


class ArmRate(NamedTuple):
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
class ArmStats:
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
    totals: dict[str, ArmRate] = field(default_factory=dict)
    # Means over its finished runs, summarisers and subagents included. None unless each run's is known.
    mean_cost: float | None = None
    mean_tokens: float | None = None


def load_arms(db: duckdb.DuckDBPyConnection, batch: str) -> dict[str, ArmStats]:
    """Loads every arm of a batch."""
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
    query = f"select arm, measure, {', '.join(ArmRate._fields)} from arm_rates {wanted}"
    totals = db.execute(query, [batch, MEASURES]).fetchall()
    query = """select arm, if(count(cost) = count(*), avg(cost), null),
            if(count(sent_tokens + output_tokens) = count(*), avg(sent_tokens + output_tokens), null)
        from run_metrics where batch = ? and status = 'finished' group by arm"""
    spent = {arm: means for arm, *means in db.execute(query, [batch]).fetchall()}
    return {
        arm: ArmStats(
            batch,
            arm,
            count,
            unfinished,
            reference,
            rates[arm],
            tuple(Noise(*row) for of, *row in noise if of == arm),
            {measure: ArmRate(*row) for of, measure, *row in totals if of == arm},
            *spent.get(arm, ()),
        )
        for arm, count, unfinished, reference in runs
    }


def pick(arms: dict[str, ArmStats], name: str, batch: str) -> ArmStats:
    if not arms:
        raise RotwatchError(f"batch '{batch}' has no runs. To list the batches: rotwatch sql 'from batches'")
    if name not in arms:
        raise RotwatchError(f"batch '{batch}' has no arm '{name}'. {suggestion(name, arms)}")
    return arms[name]
