"""Simulates batches whose true rates are known, and counts how often the intervals and tests get them right.

python benchmarks/interval_coverage.py [SIMULATIONS]

Hits are drawn from a beta-binomial. The two small adjustments that widen the intervals were chosen on these designs.
The intervals of rates err on the wide side, most of all for facts that are nearly independent.
"""

import sys

import duckdb
import numpy as np
import pyarrow as pa
from scipy import stats

from rotwatch.gate.stats.paired import paired_difference
from rotwatch.resources import resource

# Name -> questions, the trials that a question may have, the correlation between trials of one question.
DESIGNS = {
    "8 questions, 1 answer each": (8, [1], 0.0),
    "24 questions, 1 answer each": (24, [1], 0.0),
    "24 questions, 3 repeats": (24, [3], 0.6),
    "18 questions, 6 to 50 facts, weakly alike": (18, [6, 30, 50], 0.05),
    "18 questions, 6 to 50 facts, strongly alike": (18, [6, 30, 50], 0.5),
    "6 questions, 6 to 50 facts, strongly alike": (6, [6, 30, 50], 0.5),
    "100 questions, 6 to 50 facts, strongly alike": (100, [6, 30, 50], 0.5),
}
RATES = (0.5, 0.8, 0.95)


def chances(rng, rate, correlation, shape):
    """Each question's own chance of a hit."""
    if not correlation:
        return np.full(shape, rate)
    strength = 1 / correlation - 1
    return rng.beta(rate * strength, (1 - rate) * strength, shape)


def rate_coverage(design, rate, simulations, seed=0):
    """The share of `arm_rates` intervals that hold the true rate, and that of Wilson's with no clustering."""
    rng = np.random.default_rng(seed)
    questions, sizes, correlation = design
    totals = rng.choice(sizes, (simulations, questions))
    hits = rng.binomial(totals, chances(rng, rate, correlation, totals.shape))
    db = duckdb.connect()
    arms = np.repeat(np.arange(simulations), questions)
    db.register("simulated", pa.table({"arm": arms, "hits": hits.ravel(), "total": totals.ravel()}))
    db.execute("create view question_rates as select *, 'b' as batch, 'm' as measure from simulated")
    found = db.sql((resource("sql") / "statistics" / "arm_rates.sql").read_text()).fetchnumpy()
    clustered = (found["low"] <= rate) & (rate <= found["high"])
    plain = abs(found["rate"] - rate) <= stats.norm.ppf(0.975) * np.sqrt(rate * (1 - rate) / found["total"])
    return clustered.mean(), plain.mean()


def paired_outcomes(design, rate, loss, simulations, seed=0):
    """Arm B loses a share `loss` of A's hits. Gives the interval's coverage, and how often a difference is called."""
    rng = np.random.default_rng(seed)
    questions, sizes, correlation = design
    covered = called = 0
    for _ in range(simulations):
        totals = rng.choice(sizes, questions)
        chance = chances(rng, rate, correlation, questions)
        spared = chances(rng, 1 - loss, correlation, questions) if loss else 1
        result = paired_difference((rng.binomial(totals, chance * spared) - rng.binomial(totals, chance)) / totals)
        covered += result.low <= -rate * loss <= result.high
        called += result.significant
    return covered / simulations, called / simulations


def main(simulations):
    print(f"| Design | {' | '.join(f'True rate {rate:.0%}' for rate in RATES)} |")
    for name, design in DESIGNS.items():
        cells = ["{:.1%} ({:.0%})".format(*rate_coverage(design, rate, simulations * 10)) for rate in RATES]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\n| Design | No difference: called | 80% to 60%: covered | 80% to 60%: called |")
    for name, design in DESIGNS.items():
        _, false_alarms = paired_outcomes(design, 0.8, 0, simulations)
        covered, called = paired_outcomes(design, 0.8, 0.25, simulations)
        print(f"| {name} | {false_alarms:.1%} | {covered:.1%} | {called:.0%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
