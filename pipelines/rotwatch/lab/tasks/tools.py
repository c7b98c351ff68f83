"""The tools of the bundled tasks. Each line of a result stands alone, so that `grep` finds whole facts."""

import random
from dataclasses import dataclass, field
from typing import Literal

from langchain_core.tools import BaseTool, tool

from rotwatch.lab.tasks.dataset import DECIMALS, METRICS, UNITS, Dataset

_LOGGED_TESTS = 240
_VERBS = ("accepts", "rejects", "rounds", "merges", "retries", "exports", "sorts", "caches")
_ADJECTIVES = ("empty", "large", "stale", "nested", "signed", "partial")
_NOUNS = ("invoice", "refund", "ledger", "receipt", "coupon", "payout")


@dataclass(frozen=True)
class Lookups:
    """One tool over the emissions table."""

    name: Literal["get_series", "get_country_report"]
    data: Dataset = field(repr=False)

    def __call__(self) -> list[BaseTool]:
        @tool
        def get_series(country: str, metric: str) -> str:
            """One country's yearly values of one metric, such as coal_co2, from 2004 to 2023."""
            if metric not in METRICS:
                return f"There is no metric {metric!r}. The metrics are: {', '.join(METRICS)}."
            return self._lines(country, (metric,))

        @tool
        def get_country_report(country: str) -> str:
            """One country's yearly values of twelve emissions metrics, from 2004 to 2023."""
            return self._lines(country, METRICS)

        return [get_series if self.name == "get_series" else get_country_report]

    def _lines(self, country: str, metrics: tuple[str, ...]) -> str:
        rows = self.data.rows_by_country.get(country.strip().lower())
        if not rows:
            return f"There is no country {country!r}. Spell it as the question does."
        lines = []
        for metric in metrics:
            lines.append(f"# {metric}, in {UNITS[metric]}")
            lines += [f"{row['country']} {metric} {row['year']}: {row[metric]:.{DECIMALS}f}" for row in rows]
        return "\n".join(lines)


@dataclass(frozen=True)
class SuiteLog:
    """A long test log with one failure in its middle, where no preview shows it."""

    suite: str
    seed: str

    @property
    def tests(self) -> list[str]:
        names = [f"test_{verb}_{adjective}_{noun}" for verb in _VERBS for adjective in _ADJECTIVES for noun in _NOUNS]
        return random.Random(self.seed).sample(names, _LOGGED_TESTS)

    @property
    def failing(self) -> str:
        return self.tests[_LOGGED_TESTS // 2]

    def __call__(self) -> list[BaseTool]:
        failing = self.failing
        lines = [f"{self.suite}::{name} {'FAILED' if name == failing else 'passed'}" for name in self.tests]
        # The log is given once, so that only the agent's own files can bring it back.
        logs = {self.suite: "\n".join(lines)}

        @tool
        def run_tests(suite: str) -> str:
            """Runs a test suite and returns its log. A suite can be run only once."""
            return logs.pop(suite.strip().lower(), f"Suite {suite!r} does not exist or has been run already.")

        return [run_tests]
