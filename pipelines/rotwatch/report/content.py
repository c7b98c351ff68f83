"""Gathers all that the page shows of one batch."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.gate.check import check_batch
from rotwatch.gate.own_kinds import add_own_kinds
from rotwatch.gate.policy import Policy, planned_policy
from rotwatch.gate.verdict import OUTCOMES, Result, Verdict
from rotwatch.judge.connection import open_store
from rotwatch.report.choice import choice_in, planned_settings, purposes_of
from rotwatch.report.clipping import clipped
from rotwatch.report.details import run_details
from rotwatch.report.differences import differences
from rotwatch.report.queries import follow_policy, queries, rows
from rotwatch.report.trend import trend
from rotwatch.trace.location import Location
from rotwatch.trace.schema import Row
from rotwatch.wording import store_options

MAX_LISTED_RUNS = 10_000
_CASES_SHOWN = 3
_OVERVIEW = (
    *("arms", "causes", "worst_runs", "losses", "fidelity", "instructions", "survival"),
    *("accuracy", "peaks", "summaries", "blame", "cost"),
)
_READ_OFTEN = ("runs", "run_metrics", "findings", "checks", "question_rates", "arm_rates", "arm_scores")


def gather(store: Location, batch: str, verdict: Verdict | None, policy: Policy | None) -> dict[str, Any]:
    with open_store(store, batch=batch) as db:
        if not db.sql("select batch from runs union select batch from batches union select batch from store_problems"):
            raise RotwatchError(
                f"batch '{batch}' has no runs. To list the batches: rotwatch sql 'select distinct batch from runs'"
            )
        db.execute("set variable batch = ?", [batch])
        verdict = verdict or check_batch(store, batch, policy)
        add_own_kinds(db, verdict.kinds)
        policy = policy or planned_policy(db)
        follow_policy(db, policy)
        _compute_once(db)
        overview = {name: list(map(clipped, rows(db, name))) for name in _OVERVIEW}
        settings = planned_settings(db)["arms"]
        names = [row["arm"] for row in overview["arms"]]
        # An experiment lists its arms in an order that means something, the baseline first.
        arms = list(dict.fromkeys([*(arm for arm in settings if arm in names), *names]))
        purposes, choice = purposes_of(arms, settings, policy), choice_in(db, batch, verdict, policy)
        leader = choice["arm"] or choice["best"] if choice else None
        runs = rows(db, "runs")
        cited = {case["run_id"] for result in verdict.having("failed", "unjudged") for case in _cases(result)}
        cited |= {row["run_id"] for row in [*overview["worst_runs"], *overview["losses"]]}
        # The runs that the overview links to must be there to open.
        first = sorted(runs, key=lambda run: run["run_id"] not in cited)[:MAX_LISTED_RUNS]
        return {
            "batch": batch,
            "store_options": store_options(str(store)),
            "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "gate": _gate(verdict),
            "reference_model": verdict.reference_model,
            "arm_order": arms,
            "purposes": list(purposes.items()),
            "leader": leader,
            "choice": choice,
            **overview,
            "replays": rows(db, "replays") if any(row["is_replay"] for row in overview["arms"]) else [],
            "differences": differences(db, batch, arms, leader, len(runs)),
            **trend(store, batch, policy),
            "run_count": len(runs),
            "runs": sorted(first, key=lambda run: not run["in_trouble"]),
            "details": list(run_details(db, [run["run_id"] for run in first]).items()),
            "sql": queries(),
        }


def _compute_once(db: duckdb.DuckDBPyConnection) -> None:
    """Turns the views that many queries read into tables, so that each is planned and run only once."""
    for view in _READ_OFTEN:
        db.execute(f"create table computed as from {view}; drop view {view}; alter table computed rename to {view}")


def _gate(verdict: Verdict) -> Row:
    return {
        "status": verdict.status,
        # Findings that the policy expects or allows. Unexplained, they would seem to contradict a pass.
        "excused": [
            {"arm": result.arm, "kind": result.kind, "cause": result.cause}
            for result in verdict.having("note")
            if result.rule == "finding"
        ],
        "results": [
            {
                "outcome": result.outcome,
                "title": result.title,
                "cause": result.cause,
                "cases": _cases(result),
                "uncited": (result.runs or len(result.cases)) - len(_cases(result)),
                "remedies": result.details(_CASES_SHOWN)[1],
                "rule": result.rule,
                "arm": result.arm,
                "kind": result.kind,
                "runs": result.runs,
            }
            for result in verdict.having(*OUTCOMES)
        ],
    }


def _cases(result: Result) -> list[Row]:
    """Returns the first case of each of the first few runs."""
    firsts: dict[str, Row] = {}
    for case in result.cases:
        if len(firsts) < _CASES_SHOWN:
            firsts.setdefault(case.run_id or case.evidence, clipped(asdict(case)))
    return list(firsts.values())
