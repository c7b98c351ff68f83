"""The arm to ship in one batch, as both the terminal and the page give it."""

import json

import duckdb

from rotwatch.gate.policy import Policy
from rotwatch.gate.stats.arms import load_arms
from rotwatch.gate.verdict import Verdict
from rotwatch.trace.schema import Row


def planned_settings(db: duckdb.DuckDBPyConnection) -> Row:
    planned = db.sql("select settings from batches where settings is not null").fetchall()
    return {"arms": {}, "code": {}} | (json.loads(planned[0][0]) if planned else {})


def purposes_of(arms: list[str], settings: dict[str, Row], policy: Policy) -> dict[str, str]:
    """Labels the arms that are there to go wrong, and so are never the one to choose."""
    controls = [arm for arm in arms if policy.for_arm(arm).control]
    damaged = [arm for arm in arms if any((settings.get(arm, {}).get("inject") or {}).values())]
    return dict.fromkeys(controls, "control") | dict.fromkeys(damaged, "damaged")


def choice_in(db: duckdb.DuckDBPyConnection, batch: str, verdict: Verdict, policy: Policy) -> Row | None:
    """Gives the fields of a `Choice`, and the chosen arm's `code`. None if fewer than two arms have scores."""
    settings, arms = planned_settings(db), load_arms(db, batch)
    if sum("solved" in arm.totals for arm in arms.values()) < 2:
        return None
    # Imported here, since it brings in scipy.
    from rotwatch.gate.stats.choice import choose

    purposes = purposes_of(list(arms), settings["arms"], policy)
    # A rule on the whole batch, such as that no file is damaged, stands against every arm.
    blamed = {result.arm for result in verdict.having("failed", "unjudged")}
    failing = set(arms) if None in blamed else {arm for arm in blamed if arm}
    candidates = [arm for name, arm in arms.items() if name not in purposes]
    choice = choose(candidates, failing)
    return choice and choice._asdict() | {"code": settings["code"].get(choice.arm), "candidates": len(candidates)}
