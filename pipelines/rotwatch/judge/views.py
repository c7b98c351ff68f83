"""The catalogue of sql/: each file is one select, named after the file, and runs after the ones it reads."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from rotwatch.resources import resource, sql_files

_LIVE_MARK = "-- Computed on each query."
# Queries that need more than a store, such as a policy.
_NOT_VIEWS = {"examples", "gate", "report", "preflight"}
_SOURCES = re.compile(r"\b(?:from|join)\s+([a-z_]+)")


@dataclass(frozen=True)
class View:
    name: str
    sql: str
    folder: str

    @property
    def is_live(self) -> bool:
        """A view that spans runs. It may read only kept views, live views and trace tables."""
        return _LIVE_MARK in self.sql

    @property
    def is_kept(self) -> bool:
        """A view whose rows each belong to one run, and are stored once they are computed."""
        return not (self.is_live or self.name.startswith("stg_") or self.folder == "findings")

    @property
    def reads(self) -> set[str]:
        return set(_SOURCES.findall(re.sub(r"--.*", "", self.sql))) - {self.name}


@cache
def macros() -> str:
    return (resource("sql") / "macros.sql").read_text(encoding="utf-8")


@cache
def views() -> dict[str, View]:
    folders = sorted({file.parent.name for file in resource("sql").glob("*/*.sql")} - _NOT_VIEWS)
    return {name: View(name, sql, folder) for folder in folders for name, sql in sql_files(folder).items()}


def kept_names() -> list[str]:
    return [name for name, view in views().items() if view.is_kept]


def in_order(reads: dict[str, set[str]], wanted: list[str]) -> list[str]:
    """The wanted steps and all that they read, each after its sources."""
    needed: dict[str, list[str]] = {}
    pending = list(wanted)
    while pending:
        if (name := pending.pop()) not in needed:
            needed[name] = sorted(reads[name] & reads.keys())
            pending += needed[name]
    return list(TopologicalSorter(needed).static_order())


@cache
def logic_digest() -> str:
    """Changes whenever a stored judgement could, so that runs are then judged again."""
    package = Path(__file__).parent.parent
    readers = [package / "judge" / "readings.py", *sorted((package / "reading").glob("*.py"))]
    # Of the live views, only those that a kept view reads can change what is stored.
    order = in_order(
        {name: view.reads for name, view in views().items()}, [n for n, v in views().items() if not v.is_live]
    )
    texts = [
        macros(),
        *(views()[name].sql for name in sorted(order)),
        *(f.read_text(encoding="utf-8") for f in readers),
    ]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]
