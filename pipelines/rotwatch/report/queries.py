"""Runs the files of sql/report/. They read the variables `batch` and `runs`."""

from functools import cache

import duckdb

from rotwatch.resources import resource
from rotwatch.trace.schema import Row


@cache
def queries() -> dict[str, str]:
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted(resource("sql").glob("report/*.sql"))}


def rows(db: duckdb.DuckDBPyConnection, name: str) -> list[Row]:
    result = db.sql(queries()[name])
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]
