"""Judges a set of runs: trace tables in, kept views out."""

import shutil
import tempfile
import weakref

import duckdb
import pyarrow as pa

from rotwatch.judge.dependencies import in_order, tables_read
from rotwatch.judge.opinions import Opinions
from rotwatch.judge.views import kept_names, knowledge, views
from rotwatch.trace.schema import Row, Tables

# DuckDB would otherwise download an extension when a query names one of its functions.
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {"autoinstall_known_extensions": False}


def new_database() -> duckdb.DuckDBPyConnection:
    # By default DuckDB spills what does not fit in memory, trace text included, into the working folder.
    try:
        spills = tempfile.mkdtemp(prefix="rotwatch-")
    except OSError:
        spills = ""
    db = duckdb.connect(config=_SETTINGS | {"temp_directory": spills})
    weakref.finalize(db, shutil.rmtree, spills, ignore_errors=True)
    db.execute("set enable_progress_bar = false; set timezone = 'UTC'")
    return db


def load(db: duckdb.DuckDBPyConnection, name: str, table: object) -> None:
    """Copies an Arrow table into the database."""
    db.register("incoming", table)
    db.execute(f"create or replace table {name} as from incoming")
    db.unregister("incoming")


def create_live_views(db: duckdb.DuckDBPyConnection) -> None:
    for view in views().values():
        if view.is_live:
            # Binding these views, which most queries never name, would take half the time of connecting.
            db.execute(f"create view {view.name} with (defer_binding) as {view.sql}")


def rows(db: duckdb.DuckDBPyConnection, query: str, *parameters: object) -> list[Row]:
    result = db.sql(query, params=parameters)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def compute(db: duckdb.DuckDBPyConnection, trace: Tables, wanted: list[str], opinions: Opinions | None = None) -> None:
    """Fills `db` with the trace, the wanted views and all that they read."""
    # Imported here, since a store that is already judged needs no reader.
    from rotwatch.grouping.tables import grouped
    from rotwatch.judge.readings import READINGS

    for name, table in {**{f"trace_{name}": table for name, table in trace.items()}, **grouped(trace)}.items():
        load(db, name, table)
    load(db, "opinions", (opinions or Opinions()).table())
    for name, table_rows in knowledge().items():
        load(db, name, pa.Table.from_struct_array(pa.array(table_rows)))
    reads = {name: tables_read(view.sql) for name, view in views().items()}
    for name in in_order({**reads, **{name: step.reads for name, step in READINGS.items()}}, wanted):
        if name in READINGS:
            load(db, name, READINGS[name].compute(db))
        else:
            db.execute(f"create table {name} as {views()[name].sql}")


def judge(trace: Tables, opinions: Opinions | None = None) -> Tables:
    with new_database() as db:
        compute(db, trace, kept_names(), opinions)
        return {name: db.table(name).to_arrow_table() for name in kept_names()}
