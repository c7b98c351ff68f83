"""What each view reads, by DuckDB's own parser, and the order in which that lets views run."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

import duckdb

_PLACE_IN_THE_TEXT = re.compile(r'"query_location\w*":\d+')


def parsed(sql: str) -> str:
    """Its syntax tree as JSON, which no comment and no layout changes."""
    [(tree,)] = _parser().cursor().execute("select json_serialize_sql(?, skip_empty := true)", [sql]).fetchall()
    return _PLACE_IN_THE_TEXT.sub('"at":0', tree)


def tables_read(tree: str) -> frozenset[str]:
    """The tables and views that a select names, without its own common table expressions."""
    return frozenset(_tables_in(json.loads(tree), frozenset()))


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def _tables_in(node: Any, local: frozenset[str]) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("type") == "BASE_TABLE" and node["table_name"] not in local:
            yield node["table_name"]
        for expression in node.get("cte_map", {}).get("map", ()):
            yield from _tables_in(expression["value"], local)
            local |= {expression["key"]}
        node = [value for key, value in node.items() if key != "cte_map"]
    for child in node:
        if isinstance(child, dict | list):
            yield from _tables_in(child, local)


def in_order(reads: Mapping[str, Collection[str]], wanted: Iterable[str], given: Collection[str] = ()) -> list[str]:
    """The wanted steps and all that they read, each after its sources. What a `given` one reads is not needed."""
    needed: dict[str, list[str]] = {}
    pending = [name for name in wanted if name in reads]
    while pending:
        if (name := pending.pop()) not in needed:
            needed[name] = [] if name in given else sorted(reads.keys() & set(reads[name]) - {name})
            pending += needed[name]
    return list(TopologicalSorter(needed).static_order())
