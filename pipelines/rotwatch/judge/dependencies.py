"""What each view reads, by DuckDB's own parser, and the order in which that lets views run."""

import json
from collections.abc import Iterator, Mapping, Set
from functools import cache
from graphlib import TopologicalSorter
from typing import Any

import duckdb


@cache
def tables_read(sql: str) -> frozenset[str]:
    """The tables and views that a select names, without its own common table expressions."""
    [(tree,)] = _parser().cursor().execute("select json_serialize_sql(?, skip_empty := true)", [sql]).fetchall()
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
    if isinstance(node, list):
        for child in node:
            yield from _tables_in(child, local)


def in_order(reads: Mapping[str, Set[str]], wanted: list[str]) -> list[str]:
    """The wanted steps and all that they read, each after its sources."""
    needed: dict[str, list[str]] = {}
    pending = [name for name in wanted if name in reads]
    while pending:
        if (name := pending.pop()) not in needed:
            needed[name] = sorted(reads[name] & reads.keys() - {name})
            pending += needed[name]
    return list(TopologicalSorter(needed).static_order())
