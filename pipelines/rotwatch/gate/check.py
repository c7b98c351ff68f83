"""Holds one batch to the bundled suites and to its policy."""

import json
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import duckdb

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.gate.policy import Policy
from rotwatch.gate.suite_files import Check, load_suite
from rotwatch.gate.validation import Validator
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.judge.connection import open_store
from rotwatch.resources import resource
from rotwatch.stats.baseline import changes
from rotwatch.stats.compare import load_arms
from rotwatch.stats.loading import arms_of_batch, chosen_batch
from rotwatch.stats.paired import ALPHA


def check_batch(
    store: Path,
    batch: str | None = None,
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
) -> Verdict:
    """Judges `batch`, by default the one written to last, by `policy`, by default the one in the batch's plan."""
    batch = chosen_batch(store, batch)
    with open_store(store, batch=batch, verify=True) as db:
        policy = policy or _planned_policy(db, store)
        arms = [
            arm for (arm,) in db.sql("select arm from runs union select arm from planned_runs order by 1").fetchall()
        ]
        settings = {
            "rules": _rules(policy, arms),
            "max_age_seconds": max_age.total_seconds() if max_age else None,
            "baseline": baseline,
            "changes": [] if baseline is None else _changes(db, store, batch, baseline),
            "alpha": ALPHA,
        }
        db.execute("set variable gate = ?::json", [json.dumps(settings)])
        for path in sorted((resource("sql") / "gate").glob("*.sql")):
            db.execute(path.read_text(encoding="utf-8"))
        validator = Validator(db)
        results = []
        for path in sorted((resource("schemas") / "suites").glob("*.json")):
            for check in load_suite(path):
                results += [result for result in _results(validator, check) if _worth_saying(check, result)]
        suites = [(None, suite) for suite in policy.suites]
        suites += [(arm, suite) for arm in arms if arm in policy.arms for suite in policy.arms[arm].suites]
        for arm, suite in suites:
            for check in load_suite(Path(suite)):
                results += _results(validator, check, arm)
        [(runs, reference_model)] = db.sql("select runs, reference_model from gate_batch").fetchall()
    return Verdict(batch, tuple(results), runs, tuple(arms), reference_model)


def _results(validator: Validator, check: Check, arm: str | None = None) -> list[Result]:
    """An expectation that can't be run must not hide what the others found."""
    try:
        return validator.results(check, arm)
    except RotwatchError as error:
        return [Result(check.meta.rule, "unjudged", "An expectation could not be run.", arm, (Case(str(error)),))]


def _worth_saying(check: Check, result: Result) -> bool:
    """Some bundled expectations only bring up warnings and notes; that they found none is not a rule passed."""
    return result.outcome != "passed" or check.outcome in ("failed", "unjudged")


def _planned_policy(db: duckdb.DuckDBPyConnection, store: Path) -> Policy:
    planned = db.sql("select policy from batches where policy is not null").fetchall()
    return toml_files.validate(json.loads(planned[0][0]) or {}, Policy, store) if planned else Policy()


def _rules(policy: Policy, arms: list[str]) -> list[dict[str, object]]:
    own_keys = {arm: list(rules.model_dump(exclude_none=True)) for arm, rules in policy.arms.items()}
    return [
        policy.for_arm(arm).model_dump() | {"arm": arm, "own_keys": own_keys.get(arm, [])}
        for arm in dict.fromkeys([*arms, *policy.arms])
    ]


def _changes(db: duckdb.DuckDBPyConnection, store: Path, batch: str, baseline: str) -> list[dict[str, object]]:
    if baseline == batch:
        raise RotwatchError(f"batch '{batch}' can't be its own baseline. Name a later one with --batch.")
    return [asdict(change) for change in changes(arms_of_batch(store, baseline), load_arms(db, batch))]
