"""Tool results, each with one fact that it holds or only seems to.

A set in lookups/*.toml lists, under `held` and `lacking`, [fact, the call's arguments, the result]. A fact is
[entity, value, qualifiers, unit]. A fourth item marks a known miss.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reading.domains import declared
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.sightings import FactFinder

LOOKUPS = sorted(Path(__file__).with_name("lookups").glob("*.toml"))


class Result(NamedTuple):
    fact: DeclaredFact
    arguments: str
    text: str
    holds: bool
    is_known_miss: bool

    def is_missed(self) -> bool:
        return bool(FactFinder([self.fact]).held(self.text, self.arguments)) != self.holds


def results(path: Path) -> Iterator[Result]:
    for name, listed in tomllib.loads(path.read_text(encoding="utf-8")).items():
        for fact, arguments, text, *mark in listed:
            yield Result(declared(0, *fact), arguments, text, name == "held", bool(mark))
