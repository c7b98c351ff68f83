"""What the reader is given, and what it gives back."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class DeclaredFact:
    """A value that a task needs, and the names that say which value it is."""

    fact_id: int
    entity: str
    value: float | str
    qualifiers: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    unit: str | None = None


class Role(StrEnum):
    """How surely a text gives a value as a fact's."""

    FIRM = "firm"  # it does, so another value is a misstatement
    SHARED = "shared"  # it does unless a right value is there too, since the text may mean something else by it
    LOOSE = "loose"  # it does if the words around the value are those around a right one
    POSSIBLE = "possible"  # it may, so the right value counts and another does not
    ASIDE = "aside"  # it reads as a change, count or rank, so only the exact value counts
    DOUBTFUL = "doubtful"  # the rules can't tell, so neither the right value counts nor another


class Statement(NamedTuple):
    """One value that a text states for one fact. The span counts characters from 0 and excludes its end."""

    fact_id: int
    role: Role
    stated: str
    span_start: int
    span_end: int
    number: float | None = None
    step: float | None = None  # the place of the last digit shown: 0.01 for 2.90
    scales: tuple[float, ...] = ()  # factors that the text itself allows: 1 and 1e6 for "46.81 million"
    conversions: tuple[float, ...] = ()  # factors into other units, one of which a fact with no unit may be in
    measure: str | None = None  # what else the text calls the value: "population", "retries"
    measure_is_known: bool = False  # the measure is what the value is said to be, not just a nearby word
    is_doubtful: bool = False  # it stands in prose, where it may be the fact's value although the rules can't show it
