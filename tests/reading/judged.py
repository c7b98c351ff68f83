"""Reads summaries and judges them with the shipped SQL, with no agent or store in between."""

from collections.abc import Sequence

import duckdb
import polars as pl

from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.statements import ValueReader
from rotwatch.judge.readings import STATEMENTS
from rotwatch.judge.tables import table_of
from rotwatch.resources import resource


def verdicts(cases: Sequence[tuple[str, Sequence[DeclaredFact]]]) -> list[list[str]]:
    """For each summary and its facts, the verdict on each fact."""
    statements = [
        (str(case), 1, *statement)
        for case, (summary, facts) in enumerate(cases)
        for statement in ValueReader(facts).statements(summary)
    ]
    declared = [
        (str(case), f.fact_id, f.entity, str(f.value), None if isinstance(f.value, str) else f.value, f.unit, 0.0)
        for case, (_, facts) in enumerate(cases)
        for f in facts
    ]
    columns = {
        "run_id": str,
        "fact_id": int,
        "entity": str,
        "value": str,
        "number": float,
        "unit": str,
        "tolerance": float,
    }
    with duckdb.connect() as db:
        db.register("stg_statements", table_of(statements, STATEMENTS))
        db.register("trace_facts", pl.DataFrame(declared, schema=columns, orient="row"))
        db.execute("create table fact_sightings (run_id text, fact_id int, message int)")
        db.execute("create table stg_messages (run_id text, message int, text text)")
        query = (resource("sql") / "fidelity" / "stg_stated_facts.sql").read_text(encoding="utf-8")
        rows = db.sql(query).select("run_id, fact_id, verdict").fetchall()
    found = {(int(case), fact_id): verdict for case, fact_id, verdict in rows}
    return [[found.get((case, f.fact_id), "dropped") for f in facts] for case, (_, facts) in enumerate(cases)]
