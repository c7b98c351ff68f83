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
from rotwatch.resources import resource, sql_files
from rotwatch.stats.arms import load_arms
from rotwatch.stats.baseline import changes
from rotwatch.stats.loading import arms_of_batch, chosen_batch
from rotwatch.stats.paired import ALPHA
from rotwatch.trace.store import Store


def check_batch(
    store: Path,
    batch: str | None = None,
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
) -> Verdict:
    """Judges `batch`, by default the one written to last, by `policy`, by default the one in the batch's plan."""
    unplaced = Store(store).unplaced_problems() if batch is None else []
    if unplaced and Store(store).latest_batch() is None:
        raise RotwatchError(f"{unplaced[0].file} {unplaced[0].problem}. Restore it from a copy.")
    batch = chosen_batch(store, batch)
    with open_store(store, batch=batch, verify=True) as db:
        for problem in unplaced:
            db.execute(
                "insert into store_problems select $1, $2, $3 where $2 not in (select file from store_problems)",
                problem,
            )
        policy = policy or _planned_policy(db, store)
        arms = [
            arm for (arm,) in db.sql("select arm from runs union select arm from planned_runs order by 1").fetchall()
        ]
        trials = _trials(db, policy)
        arms = [arm for arm in arms if arm not in trials]
        results, moved = [_not_gated(trials)] if trials else [], []
        try:
            moved = [] if baseline is None else _changes(db, store, batch, baseline, policy)
        except RotwatchError as error:
            results.append(_not_run("baseline", "The baseline can't be used.", error))
            baseline = None
        settings = {
            "rules": _rules(policy, arms),
            "max_age_seconds": None if max_age is None else max_age.total_seconds(),
            "baseline": baseline,
            "changes": moved,
            "alpha": ALPHA,
        }
        db.execute("set variable gate = ?::json", [json.dumps(settings)])
        for statement in sql_files("gate").values():
            db.execute(statement)
        validator = Validator(db)
        results += _bundled_results(validator) + _own_results(validator, policy, arms)
        [(runs, reference_model)] = db.sql("select runs, reference_model from gate_batch").fetchall()
    return Verdict(batch, tuple(results), runs, tuple(arms), reference_model)


def _trials(db: duckdb.DuckDBPyConnection, policy: Policy) -> list[str]:
    """Replays beside an agent's own runs are trials, which must not fail its build unless the policy names them."""
    query = """with own as (
            select arm from runs where source is distinct from 'replay' union select arm from planned_runs
        )
        select arm from runs where exists (from own) except from own"""
    return sorted({arm for (arm,) in db.sql(query).fetchall()} - policy.arms.keys())


def _not_gated(trials: list[str]) -> Result:
    cause = f"Replayed arms are gated only if the policy names them. Left out: {', '.join(trials)}."
    return Result("replays", "note", cause)


def _bundled_results(validator: Validator) -> list[Result]:
    checks = [check for path in sorted((resource("schemas") / "suites").glob("*.json")) for check in load_suite(path)]
    return [result for check in checks for result in _results(validator, check) if _worth_saying(check, result)]


def _own_results(validator: Validator, policy: Policy, arms: list[str]) -> list[Result]:
    suites: list[tuple[str | None, str]] = [(None, suite) for suite in policy.suites]
    suites += [(arm, suite) for arm in arms if arm in policy.arms for suite in policy.arms[arm].suites]
    results = []
    for arm, suite in suites:
        try:
            results += [result for check in load_suite(Path(suite)) for result in _results(validator, check, arm)]
        except RotwatchError as error:
            results.append(_not_run(Path(suite).stem, "The suite can't be read.", error, arm))
    return results


def _not_run(rule: str, cause: str, error: RotwatchError, arm: str | None = None) -> Result:
    """A rule that can't be run must not hide what the others found, so it is a result and not an error."""
    return Result(rule, "unjudged", cause, arm, (Case(str(error)),))


def _results(validator: Validator, check: Check, arm: str | None = None) -> list[Result]:
    try:
        return validator.results(check, arm)
    except RotwatchError as error:
        return [_not_run(check.meta.rule, "An expectation could not be run.", error, arm)]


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


def _changes(
    db: duckdb.DuckDBPyConnection, store: Path, batch: str, baseline: str, policy: Policy
) -> list[dict[str, object]]:
    if baseline == batch:
        raise RotwatchError(f"batch '{batch}' can't be its own baseline. Name a later one with --batch.")
    before = arms_of_batch(store, baseline)
    with open_store(store, batch=baseline) as earlier:
        trials = _trials(earlier, policy) + _trials(db, policy)
    before = {name: arm for name, arm in before.items() if name not in trials}
    return [asdict(change) for change in changes(before, load_arms(db, batch))]
