"""Summaries about money, rates, counts, code and the like, with the verdicts that a careful reader would give.

A group in subjects/*.toml has the `source` that a tool returned, its `facts` as [entity, value, qualifiers, unit], and
`cases` as [letters, summary]: one letter a fact, for kept, wrong or dropped. A third item marks a known miss, and
gives the letters that the reader scores instead.
"""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rotwatch.judge.reading.values.facts import DeclaredFact

SETS = sorted(Path(__file__).with_name("subjects").glob("*.toml"))


class Case(NamedTuple):
    letters: str
    summary: str
    misread_as: str | None = None


class Group(NamedTuple):
    name: str
    source: str
    facts: list[DeclaredFact]
    cases: list[Case]


def declared(number, entity, value, qualifiers=(), unit=None):
    return DeclaredFact(number, entity, value, tuple(qualifiers), unit=unit)


def is_against(label: str, verdict: str) -> bool:
    """Whether a verdict, or its first letter, decides otherwise than the label. Unknown decides nothing."""
    return verdict[0] not in (label[0], "u")


def groups(path: Path) -> Iterator[Group]:
    for name, group in tomllib.loads(path.read_text(encoding="utf-8")).items():
        facts = [declared(number, *fact) for number, fact in enumerate(group["facts"])]
        yield Group(name, group["source"], facts, [Case(*case) for case in group["cases"]])
