"""Runs the files of sql/report/. They read the variables `batch` and `runs`."""

import duckdb

from rotwatch.judge import engine
from rotwatch.resources import sql_files
from rotwatch.trace.schema import Row


def queries() -> dict[str, str]:
    return sql_files("report")


def rows(db: duckdb.DuckDBPyConnection, name: str) -> list[Row]:
    return engine.rows(db, queries()[name])
