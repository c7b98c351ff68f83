"""Makes, fills and queries the DuckDB databases that hold the views."""

import shutil
import tempfile
import weakref

import duckdb

from rotwatch.credentials import mask_all
from rotwatch.judge.views import views
from rotwatch.trace.schema import Row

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
    db.execute("set enable_progress_bar = false; set global timezone = 'UTC'")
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
