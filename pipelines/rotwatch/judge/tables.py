"""Moves rows between DuckDB and the steps of judging that run in Python."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import duckdb
import pyarrow as pa

Row = tuple[Any, ...]


def table_of(rows: Iterable[Row], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.table(
        [pa.array(column, field.type) for column, field in zip(columns, schema, strict=True)], schema=schema
    )


def by_run(db: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[str, list[Row]]]:
    """The rows of a query that is ordered by its first column, the run, one run at a time."""
    result = db.execute(query)
    rows = (row for batch in iter(lambda: result.fetchmany(1000), []) for row in batch)
    for run_id, found in groupby(rows, key=itemgetter(0)):
        yield run_id, [row[1:] for row in found]
