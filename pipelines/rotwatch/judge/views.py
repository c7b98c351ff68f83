"""The catalogue of sql/: each file is one select, named after the file."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rotwatch.judge.kinds import Kind, kinds, remedies
from rotwatch.resources import resource, sql_files

_LIVE_MARK = "-- Computed on each query.\n"
_EMPTY_WITHOUT = re.compile(r"(?m)^-- Empty without: (.+)\.$")
_PUBLIC_MARK = "-- Public.\n"
# Queries that need more than a store, such as a policy.
_NOT_VIEWS = {"examples", "gate", "report", "preflight"}
# What a kind's file may select, so that it can leave out the columns that it has no use for.
_NO_JUDGEMENT = """select null::text as kind, null::text as run_id, null::bigint as call, null::text as result,
    null::text as evidence, null::text as remedy, null::text as fix, null::bigint as amount, null::bool as stops_gate,
    null::text as severity, null::text as in_a_replay where false"""


@dataclass(frozen=True)
class View:
    name: str
    sql: str

    @property
    def is_live(self) -> bool:
        """Whether it is computed on each query. Such a view may span runs, and reads no staging view."""
        return _LIVE_MARK in self.sql

    @property
    def empty_without(self) -> list[str]:
        """Returns the sources that its opening comment names. If none of them has a row, it has none."""
        return [name for names in _EMPTY_WITHOUT.findall(self.sql) for name in names.split(", ")]


@cache
def knowledge() -> dict[str, list[dict[str, Any]]]:
    """Returns the rows of each `[[table]]` in the files of sql/knowledge/."""
    tables: dict[str, list[dict[str, Any]]] = {}
    for file in sorted((resource("sql") / "knowledge").glob("*.toml")):
        for name, rows in tomllib.loads(file.read_text(encoding="utf-8")).items():
            tables.setdefault(name, []).extend(rows)
    # Both bear on every cost, so a change to either has the runs judged again.
    return tables | {"price_lists": [{"table": version("genai-prices"), "own": _own_prices()}]}


def _own_prices() -> list[dict[str, Any]]:
    if not (path := os.environ.get("ROTWATCH_PRICES")):
        return []
    from rotwatch.judge.own_prices import read_prices

    return read_prices(Path(path))


@cache
def views() -> dict[str, View]:
    folders = sorted({file.parent.name for file in resource("sql").glob("*/*.sql")} - _NOT_VIEWS)
    texts = {name: sql for folder in folders for name, sql in sql_files(folder).items()}
    across_runs = [name for name in kinds() if _LIVE_MARK in texts[name]]
    listed = [(name, *kind) for name, kind in kinds().items()]
    own = [(name, *remedy) for name in kinds() for remedy in remedies(texts[name]).items()]
    known = [(row["fix"], row["applies_to"], row["text"]) for row in knowledge()["remedies"]]
    texts |= {
        "finding_kinds": _LIVE_MARK + _PUBLIC_MARK + _listing(("kind", *Kind._fields), listed),
        "kind_remedies": _LIVE_MARK + _listing(("kind", "remedy", "text"), own),
        "known_remedies": _LIVE_MARK + _listing(("fix", "applies_to", "text"), known),
        "stg_judgements": _union([name for name in kinds() if name not in across_runs]),
        "judgements_across_runs": _LIVE_MARK + _union(across_runs),
    }
    return {name: View(name, sql) for name, sql in texts.items()}


def _listing(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    values = (", ".join("'" + value.replace("'", "''") + "'" for value in row) for row in rows)
    return f"from (values ({'), ('.join(values)})) as listed ({', '.join(columns)})"


def _union(names: list[str]) -> str:
    selects = (
        f"select '{name}' as kind, '{kinds()[name].in_a_replay}' as in_a_replay, * from {name}" for name in names
    )
    return " union all by name ".join([_NO_JUDGEMENT, *selects])


def public_names() -> list[str]:
    return [name for name, view in views().items() if _PUBLIC_MARK in view.sql]
