"""Judges a set of runs: trace tables in, kept views out."""

import duckdb

from rotwatch.judge.views import in_order, kept_names, macros, views
from rotwatch.trace.schema import Row, Tables

# DuckDB would otherwise download an extension when a query names one of its functions.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


def new_database() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config=_SETTINGS)
    db.execute("set enable_progress_bar = false; set timezone = 'UTC'")
    return db


def load(db: duckdb.DuckDBPyConnection, name: str, table: object) -> None:
    """Copies an Arrow table into the database."""
    db.register("incoming", table)
    db.execute(f"create or replace table {name} as from incoming")
    db.unregister("incoming")


def rows(db: duckdb.DuckDBPyConnection, query: str, *parameters: object) -> list[Row]:
    result = db.sql(query, params=parameters)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def compute(db: duckdb.DuckDBPyConnection, trace: Tables, wanted: list[str]) -> None:
    """Fills `db` with the trace, the wanted views and all that they read."""
    # Imported here, since a store that is already judged needs no reader.
    from rotwatch.judge.readings import READINGS

    db.execute(macros())
    for name, table in trace.items():
        load(db, f"trace_{name}", table)
    reads = {name: view.reads for name, view in views().items()} | {name: step.reads for name, step in READINGS.items()}
    for name in in_order(reads, wanted):
        if name in READINGS:
            load(db, name, READINGS[name].compute(db))
        else:
            db.execute(f"create table {name} as {views()[name].sql}")


def judge(trace: Tables) -> Tables:
    with new_database() as db:
        compute(db, trace, kept_names())
        return {name: db.table(name).to_arrow_table() for name in kept_names()}
