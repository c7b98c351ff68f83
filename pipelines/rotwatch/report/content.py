"""Gathers all that the page shows of one batch."""

from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.gate.check import check_batch
from rotwatch.gate.own_kinds import add_own_kinds
from rotwatch.gate.verdict import OUTCOMES, Result, Verdict
from rotwatch.judge.connection import open_store
from rotwatch.report.details import run_details
from rotwatch.report.queries import queries, rows
from rotwatch.report.trend import trend
from rotwatch.stats.arms import load_arms
from rotwatch.stats.compare import compare
from rotwatch.trace.schema import Row

MAX_LISTED_RUNS = 10_000
_CASES_SHOWN = 3
# Comparing every arm with every other takes time in line with arms times runs. Past this, one arm is the baseline.
_MAX_ARMS_TIMES_RUNS = 5_000
_OVERVIEW = ("arms", "fidelity", "accuracy", "peaks", "summaries", "blame", "cost", "replays")


def gather(store: Path, batch: str, verdict: Verdict | None) -> dict[str, Any]:
    with open_store(store, batch=batch) as db:
        if not db.sql("select batch from runs union select batch from batches union select batch from store_problems"):
            raise RotwatchError(
                f"batch '{batch}' has no runs. To list the batches: rotwatch sql 'select distinct batch from runs'"
            )
        db.execute("set variable batch = ?", [batch])
        verdict = verdict or check_batch(store, batch)
        add_own_kinds(db, verdict.kinds)
        overview = {name: rows(db, name) for name in _OVERVIEW}
        arms = _in_planned_order(db, [row["arm"] for row in overview["arms"]])
        runs = rows(db, "runs")
        cited = [case["run_id"] for result in verdict.having("failed", "unjudged") for case in _cases(result)]
        # The runs that the verdict links to must be there to open.
        runs.sort(key=lambda run: run["run_id"] not in cited)
        listed = runs[:MAX_LISTED_RUNS]
        return {
            "batch": batch,
            "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            "gate": _gate(verdict),
            "reference_model": verdict.reference_model,
            "arm_order": arms,
            **overview,
            "differences": _differences(db, batch, arms, len(runs)),
            **trend(store, batch),
            "run_count": len(runs),
            "runs": sorted(listed, key=lambda run: not run["in_trouble"]),
            "details": run_details(db, [run["run_id"] for run in listed]),
            "sql": queries(),
        }


def _in_planned_order(db: duckdb.DuckDBPyConnection, arms: list[str]) -> list[str]:
    """An experiment lists its arms in an order that means something, the baseline first."""
    planned = db.sql("select unnest(json_keys(settings, '$.arms')) from batches").fetchall()
    return list(dict.fromkeys([*(arm for (arm,) in planned if arm in arms), *arms]))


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
                "case_count": len(result.cases),
                "remedies": result.details(_CASES_SHOWN)[1],
                "arm": result.arm,
                "runs": result.runs,
            }
            for result in verdict.having(*OUTCOMES)
        ],
    }


def _cases(result: Result) -> list[Row]:
    """The first case of each of the first few runs."""
    firsts: dict[str, Row] = {}
    for case in result.cases:
        if len(firsts) < _CASES_SHOWN:
            firsts.setdefault(case.run_id or case.evidence, asdict(case) | {"evidence": case.evidence[:1000]})
    return list(firsts.values())


def _differences(db: duckdb.DuckDBPyConnection, batch: str, order: list[str], runs: int) -> list[Row]:
    arms = load_arms(db, batch)
    baselines = order if len(order) * runs <= _MAX_ARMS_TIMES_RUNS else order[:1]
    comparisons = [compare(arms[baseline], arms[arm]) for baseline in baselines for arm in order if arm != baseline]
    return [
        {
            "baseline": comparison.a.name,
            "arm": comparison.b.name,
            "measure": contrast.measure,
            "questions": contrast.questions,
            "difference": contrast.difference.mean,
            "low": contrast.difference.low,
            "high": contrast.difference.high,
            "significant": contrast.difference.significant,
            "reading": comparison.sentence(contrast),
        }
        for comparison in comparisons
        for contrast in comparison.contrasts
        if not contrast.compacted_only
    ]
