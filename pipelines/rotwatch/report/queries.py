"""Runs the files of sql/report/."""

import duckdb

from rotwatch.judge import database
from rotwatch.resources import sql_files
from rotwatch.trace.schema import Row


def queries() -> dict[str, str]:
    return sql_files("report")


def rows(db: duckdb.DuckDBPyConnection, name: str, **variables: object) -> list[Row]:
    """Runs the named query and returns its rows. The `variables` stay set for later queries."""
    for variable, value in variables.items():
        db.execute(f"set variable {variable} = ?", [value])
    return database.rows(db, queries()[name])
