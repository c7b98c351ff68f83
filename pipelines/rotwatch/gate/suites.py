"""Runs the bundled suites and a policy's own. Importing this module imports Great Expectations."""

from functools import cache
from pathlib import Path

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.gate.policy import Policy
from rotwatch.gate.suite_files import Check, load_suite
from rotwatch.gate.validation import Validator
from rotwatch.gate.verdict import Result, not_run
from rotwatch.resources import resource


def run_suites(db: duckdb.DuckDBPyConnection, policy: Policy, arms: list[str]) -> list[Result]:
    validator = Validator(db)
    bundled = _suites_in(resource("schemas") / "suites")
    results = [result for check in bundled for result in _results(validator, check) if _worth_saying(check, result)]
    suites: list[tuple[str | None, str]] = [(None, suite) for suite in policy.suites]
    suites += [(arm, suite) for arm in arms if arm in policy.arms for suite in policy.arms[arm].suites]
    for arm, suite in suites:
        try:
            results += [result for check in load_suite(Path(suite)) for result in _results(validator, check, arm)]
        except RotwatchError as error:
            results.append(not_run(Path(suite).stem, "The suite can't be read.", error, arm))
    return results


@cache
def _suites_in(folder: Path) -> list[Check]:
    return [check for path in sorted(folder.glob("*.json")) for check in load_suite(path)]


def _results(validator: Validator, check: Check, arm: str | None = None) -> list[Result]:
    try:
        return validator.results(check, arm)
    except RotwatchError as error:
        return [not_run(check.meta.rule, "An expectation could not be run.", error, arm)]


def _worth_saying(check: Check, result: Result) -> bool:
    """Whether to report a result. That an expectation found no warning or note is not a rule passed."""
    return result.outcome != "passed" or check.outcome in ("failed", "unjudged")
