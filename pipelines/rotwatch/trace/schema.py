"""The trace tables, as schemas/trace.json defines them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from rotwatch.errors import RotwatchError
from rotwatch.resources import resource

Row = dict[str, Any]
Tables = dict[str, pa.Table]
# What reading a missing or damaged file of a store can raise.
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)

_TYPES = {
    "string": pa.string(),
    "strings": pa.list_(pa.string()),
    "json": pa.string(),
    "int": pa.int64(),
    "ints": pa.list_(pa.int64()),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "time": pa.timestamp("us", tz="UTC"),
}
DEFINITION = json.loads((resource("schemas") / "trace.json").read_bytes())
FORMAT: int = DEFINITION["format"]
KEYS: dict[str, list[str]] = {name: table["key"] for name, table in DEFINITION["tables"].items()}


def schema_of(types: dict[str, str]) -> pa.Schema:
    return pa.schema([(column, _TYPES[name]) for column, name in types.items()])


SCHEMAS: dict[str, pa.Schema] = {
    name: schema_of({column: spec["type"] for column, spec in table["columns"].items()})
    for name, table in DEFINITION["tables"].items()
}


class NewerFormatError(RotwatchError):
    """A file that only a later release can read."""


def require_known_format(version: int, file: object) -> None:
    if version > FORMAT:
        raise NewerFormatError(
            f"{file} is in trace format {version}, and this rotwatch reads formats up to {FORMAT}. Upgrade rotwatch."
        )


def to_table(name: str, rows: Iterable[Row]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema=SCHEMAS[name])


def concatenated(traces: Sequence[Tables]) -> Tables:
    return {
        name: pa.concat_tables([schema.empty_table(), *(_as(schema, trace[name]) for trace in traces)])
        for name, schema in SCHEMAS.items()
    }


def _as(schema: pa.Schema, table: pa.Table) -> pa.Table:
    return table if table.schema == schema else table.cast(schema)
