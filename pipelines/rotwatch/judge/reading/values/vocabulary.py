"""The names that a set of facts is known by, and where they occur in a text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import METRE, UNITS, Unit, own_unit, parse_unit
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.times import TIMES, YEAR, mark_times
from rotwatch.judge.reading.values.tokens import (
    ENTITY,
    QUALIFIER,
    STRANGER,
    Token,
    TokenKind,
    at,
    letters_of,
    merged,
    tokenize,
)

_JOINERS = frozenset("-–‑'./")
_DIGITS = re.compile(r"\d+")


def _extend(key: str, token: Token) -> str:
    """Adds a token to a key, without spaces and joiners, so that "Sri Lanka", "sri_lanka" and "SriLanka" share one."""
    if token.key in _JOINERS:
        return key
    piece = "and" if token.key == "&" else token.key
    return f"{key}.{piece}" if key[-1:].isdigit() and piece[:1].isdigit() else key + piece


@lru_cache(maxsize=50_000)
def _prefixes(name: str) -> tuple[str, ...]:
    keys = [""]
    for token in tokenize(name.strip()):
        keys.append(_extend(keys[-1], token))
    return tuple(keys)


def name_key(name: str) -> str:
    return _prefixes(name)[-1]


@lru_cache(maxsize=50_000)
def _shape(key: str) -> str:
    return key if key.isalpha() else _DIGITS.sub("#", key)


@lru_cache(maxsize=50_000)
def _as_time(qualifier: str) -> tuple[tuple[str, str], ...]:
    """Returns the parts of a qualifier such as "Q1 2024", or nothing if it is more than a time."""
    tokens = tokenize(f"in {qualifier}")
    mark_times(tokens, ())
    parts = [token for token in tokens[1:] if token.kind != TokenKind.MARK]
    found = {token.dimension: token.key for token in parts if token.dimension in TIMES}
    return tuple(found.items()) if len(found) == len(parts) else ()


def _other_forms(qualifier: str) -> list[str]:
    """Returns a qualifier's singular or plural, and its past as a verb."""
    if len(name_key(qualifier)) < 3:
        return []
    other = qualifier[:-1] if qualifier.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", qualifier) + "s"
    return [other, re.sub(r"e$|[eo]r$", "", qualifier) + "ed"]


class Vocabulary:
    """Entities and qualifiers, each in a dimension whose members exclude one another, as 2007 excludes 2012."""

    def __init__(self, facts: Iterable[DeclaredFact]) -> None:
        self.facts = list(facts)
        self._names: dict[str, tuple[str, str]] = {}  # key as written -> dimension, key of the label
        self._shapes: dict[str, str] = {}  # "shard#" -> dimension, so that an undeclared shard is still a shard
        self._starts: set[str] = set()
        self._capitals_only: set[str] = set()
        for fact in self.facts:
            self._add(fact.entity, ENTITY, name_key(fact.entity))
        for fact in self.facts:
            for alias in fact.aliases:
                self._add(alias, ENTITY, name_key(fact.entity))
        self._add_qualifiers()
        self.labels = {fact.fact_id: dict(self._labels_of(fact)) for fact in self.facts}
        self.years = dict.fromkeys(sorted(labels[YEAR] for labels in self.labels.values() if YEAR in labels))
        self.units = UNITS | {name: Unit(name, 1) for fact in self.facts if (name := own_unit(fact.unit or ""))}
        if any(parse_unit(fact.unit or "")[1] == METRE for fact in self.facts):
            self.units["m"] = METRE  # and not millions
        # Where no fact is dated, a value such as 1920 is not taken for a year.
        values = {str(fact.value).removesuffix(".0") for fact in self.facts if not self.years}
        self.quantities = {*filter(str.isdecimal, values), *self.units.keys() - UNITS.keys()}

    def _add(self, name: str, dimension: str, label: str) -> None:
        key = name_key(name)
        if not key or key in self._names:
            return
        self._names[key] = (dimension, label)
        self._starts.update(_shape(prefix) for prefix in _prefixes(name)[1:])
        if name.isupper() and key in words.COMMON:  # "US" is not "us"
            self._capitals_only.add(key)
        if _shape(key) != key and any(map(str.isalpha, key)):
            self._shapes.setdefault(_shape(key), dimension)

    def _add_qualifiers(self) -> None:
        """Sorts the qualifiers into dimensions, taking them to exclude one another unless some fact has both."""
        companions: dict[str, set[str]] = defaultdict(set)
        for fact in self.facts:
            worded = [qualifier for qualifier in fact.qualifiers if not _as_time(qualifier)]
            for qualifier in worded:
                companions[qualifier].update(map(name_key, worded))
        for qualifier, others in companions.items():
            taken = {self._names[other][0] for other in others if other in self._names}
            free = next(f"{QUALIFIER}{n}" for n in range(len(taken) + 1) if f"{QUALIFIER}{n}" not in taken)
            self._add(qualifier, free, name_key(qualifier))
        # "coal" is enough to tell coal_co2 from oil_co2.
        parts = {qualifier: dict.fromkeys(token.key for token in tokenize(qualifier)) for qualifier in companions}
        uses = Counter(part for found in parts.values() for part in found)
        for qualifier, found in parts.items():
            for part in found:
                if uses[part] == 1 and len(part) > 2 and part[0].isalpha() and part not in words.COMMON:
                    self._add(part, *self._names[name_key(qualifier)])
        for qualifier in companions:
            for form in _other_forms(qualifier.lower()):
                self._add(form, *self._names[name_key(qualifier)])

    def _labels_of(self, fact: DeclaredFact) -> Iterator[tuple[str, str]]:
        for qualifier in fact.qualifiers:
            if time := _as_time(qualifier):
                yield from time
            elif (label := self._names.get(name_key(qualifier))) and label[0] != ENTITY:
                yield label

    @cached_property
    def entity_letters(self) -> set[tuple[bytes, str]]:
        """The letters of each name and alias, with the entity that a text can name only if it has them."""
        entities = [(key, label) for key, (dimension, label) in self._names.items() if dimension == ENTITY]
        return {(letters_of(key), label) for key, label in entities}

    def mark(self, tokens: list[Token], text: str) -> list[Token]:
        """Returns the tokens, with each name merged into a label. The longest name wins."""
        marked, index = [], 0
        while index < len(tokens):
            token = tokens[index]
            if _shape(token.key) in self._starts and (found := self._longest(tokens, index)):
                end, dimension, key = found
                marked.append(merged(tokens[index:end], text, TokenKind.LABEL, key, dimension))
                index = end
            else:
                marked.append(token)
                index += 1
        return marked

    def _longest(self, tokens: list[Token], start: int) -> tuple[int, str, str] | None:
        key, found = "", None
        for index in range(start, len(tokens)):
            token = tokens[index]
            if token.key in _JOINERS:
                if not token.glued or at(tokens, index - 1).key in _JOINERS:
                    break
                continue
            key = _extend(key, token)
            if _shape(key) not in self._starts:
                break
            if key in self._names and (key not in self._capitals_only or token.text.isupper()):
                found = (index + 1, *self._names[key])
            elif _shape(key) in self._shapes:
                found = (index + 1, self._shapes[_shape(key)], STRANGER + key)
        return found
