"""Moves rows between DuckDB and the steps of judging that run in Python."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar, TypeVarTuple

import duckdb
import pyarrow as pa

Values = tuple[Any, ...]
_Given = TypeVarTuple("_Given")
_Read = TypeVar("_Read")
_MOST_REMEMBERED = 10_000


def table_of(rows: Iterable[Values], schema: pa.Schema) -> pa.Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(schema)
    return pa.table(
        [pa.array(column, field.type) for column, field in zip(columns, schema, strict=True)], schema=schema
    )


def by_run(db: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[str, list[Values]]]:
    """Returns the rows of a query that is ordered by its first column, the run, one run at a time."""
    result = db.execute(query)
    rows = (row for batch in iter(lambda: result.fetchmany(1000), []) for row in batch)
    for run_id, found in groupby(rows, key=itemgetter(0)):
        yield run_id, [row[1:] for row in found]


def once_each(read: Callable[[*_Given], _Read]) -> Callable[[*_Given], _Read]:
    """Caches `read`. Unlike `lru_cache`, it keeps only a digest of the texts, which may be large."""
    known: dict[bytes, _Read] = {}

    def recalled(*given: *_Given) -> _Read:
        digest = blake2b(pickle.dumps(given), digest_size=16).digest()
        if digest not in known:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            known[digest] = read(*given)
        return known[digest]

    return recalled
