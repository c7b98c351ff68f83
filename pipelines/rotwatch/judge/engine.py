"""Judges a set of runs: trace tables in, kept views out."""

import shutil
import tempfile
import weakref
from collections.abc import Collection

import duckdb
import pyarrow as pa

from rotwatch.credentials import mask_all
from rotwatch.judge.dependencies import in_order
from rotwatch.judge.logic import logic
from rotwatch.judge.opinions import Opinions
from rotwatch.judge.views import knowledge, views
from rotwatch.trace.redaction import without_secrets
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
    """Gives a query's rows for showing, so with credentials masked, as they are in every judged view."""
    result = db.sql(query, params=parameters)
    return [mask_all(dict(zip(result.columns, row, strict=True))) for row in result.fetchall()]


def compute(
    db: duckdb.DuckDBPyConnection,
    trace: Tables,
    wanted: Collection[str],
    opinions: Opinions | None = None,
    given: Tables | None = None,
) -> None:
    """Fills `db` with the trace, the wanted views and all that they read. `given` are views that were judged before."""
    # Imported here, since a store that is already judged needs no reader.
    from rotwatch.judge.ledger.tables import ledger_of
    from rotwatch.judge.readings import READINGS

    trace = without_secrets(trace)
    ready = {f"trace_{name}": table for name, table in trace.items()} | (given or {}) | ledger_of(trace, knowledge())
    ready |= {name: pa.Table.from_struct_array(pa.array(table_rows)) for name, table_rows in knowledge().items()}
    for name, table in (ready | {"opinions": (opinions or Opinions()).table()}).items():
        load(db, name, table.combine_chunks())
    for name in in_order(logic().reads, wanted, ready):
        if name in READINGS:
            load(db, name, READINGS[name].compute(db))
        elif name not in ready:
            db.execute(f"create table {name} as {views()[name].sql}")


def judge(
    trace: Tables, opinions: Opinions | None = None, wanted: Collection[str] = (), given: Tables | None = None
) -> Tables:
    """The wanted views, by default all that are stored."""
    with new_database() as db:
        # On tables this small, more threads cost more than they save. Large work is split among processes.
        db.execute("set threads = 1")
        compute(db, trace, wanted or logic().stored, opinions, given)
        return {name: db.table(name).to_arrow_table() for name in wanted or logic().stored}
