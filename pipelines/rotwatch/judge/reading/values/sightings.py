"""Which facts a message holds.

Most messages hold none, so a search for the values' digits comes first, and the reader is kept for the few lines
or records whose owner is in doubt.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate

from rotwatch.judge.reading.numerals import PERCENT, SCALES, parse_numeral, parse_unit, plain_digits
from rotwatch.judge.reading.searching import occurrences
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.markup import mask, without_tags
from rotwatch.judge.reading.values.records import BEFORE, keys_in, record_at, without_far_records
from rotwatch.judge.reading.values.scope import LabelledValue, Labels, labels_in
from rotwatch.judge.reading.values.statements import ValueReader
from rotwatch.judge.reading.values.strings import WORDS, shape, spelling
from rotwatch.judge.reading.values.times import TIMES, YEAR, mark_times
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, fold, fold_text, letters_of, tokenize
from rotwatch.judge.reading.values.undeclared_names import mark_strangers
from rotwatch.judge.reading.values.vocabulary import name_key

MAX_NEEDLES = 300  # past this, one pass over a message's numerals is quicker than a search for each value
LINES_ABOVE = 40  # of a long message, the reader is shown the top and this much above each value
_NUMERAL = re.compile(r"(\d++(?:[.,]\d++)*+(?:[eE][-+]?\d\d?)?)(?: ?(million|billion|thousand|bn|[kKMB])\b)?")
_IN_NUMERALS = "0123456789.,eE+-"
_SCALE_OF_ALL = re.compile(r"\b(thousand|million|billion)s\b")
_ESCAPE = re.compile(r'\\u(?![dD][89a-fA-F])([0-9a-fA-F]{4})|\\"')
_LONE_NUMBERS = re.compile(r"(?<![\w-])(?:(?<![^\W\d] )-?\d++|-?\d++\.)[\d.]*+(?![^\W\d])")  # not the 3 of "shard 3"
_JSON_LINE_STARTS = re.compile(r'\\n|(?<=: )"(?=[^"\\]*+\\n)')  # of a table or a log inside a JSON string
_COMMENTS = re.compile(r"\s*+(#|//|--|;|%)(?!\1).*+\n(?:\1(?!\1).*+\n)++")
_YEAR_ROW = re.compile(r"[\s|*]*((?:19|20)\d\d)[\s|:=,;]+\d+\.\d+[\s|,]*")
_NUMBERS = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
_NAME_PART = re.compile(r"[^\W_]+")
_YEARS = re.compile(r"(?<![\d.])(?:19|20)\d\d(?![\d.])")


class FactFinder:
    """Looks for one run's facts in any number of its messages."""

    def __init__(self, facts: Iterable[DeclaredFact]) -> None:
        self.facts = list(facts)
        self._numeric = sorted((f for f in self.facts if not isinstance(f.value, str)), key=_size)
        self._sizes = [_size(fact) for fact in self._numeric]
        self._scales = {_scale(fact.unit) for fact in self._numeric} - {1}
        self._needles = {n for f in self._numeric for scale in {1, _scale(f.unit)} for n in _needles(_size(f) * scale)}
        self._needles_by_mark: dict[str, list[str]] = defaultdict(list)  # a text with no comma has no "2,9"
        for needle in self._needles:
            self._needles_by_mark[needle.strip("0123456789")].append(needle)
        self._words = {_longest_word(f.value) for f in self.facts if isinstance(f.value, str)}
        self._labels = lru_cache(maxsize=1000)(self._read_labels)

    @cached_property
    def reader(self) -> ValueReader:
        return ValueReader(self.facts)

    def held(self, text: str, request: str = "") -> set[int]:
        """Returns the ids of the facts in a text. `request` is the arguments of the call that fetched it."""
        if text.startswith(("{", "[", '"')) and "\\" in text:
            text = _unescaped(_JSON_LINE_STARTS.sub("\n", text))
        if comments := _COMMENTS.match(text):  # as headings, each would end the one before
            text = "# " + " ;".join(comments[0].replace(comments[1], "").splitlines()) + "\n" + text[comments.end() :]
        text, request = plain_digits(text), _unescaped(request)
        found = self._numbers(text, request)
        if self._words and (len(self._words) > MAX_NEEDLES or any(map(text.lower().__contains__, self._words))):
            found |= self._strings(text, request)
        return found

    def _read_labels(self, text: str) -> Labels:
        vocabulary = self.reader.vocabulary
        tokens = vocabulary.mark(tokenize(mask(text)), text)
        mark_times(tokens, vocabulary.years, vocabulary.quantities)
        found: dict[str, dict[str, None]] = {}
        for token in mark_strangers(tokens):
            for dimension, keys in labels_in([token]).items():
                found.setdefault(dimension, {})[keys[0]] = None
        return {dimension: tuple(keys) for dimension, keys in found.items()}

    def _asked(self, request: str, facts: list[DeclaredFact]) -> Labels:
        """Returns the labels in a call's arguments, which may give a name in parts, or only its number."""
        asked = self._labels(request)
        if _declared(asked) or any(key[-1].isdigit() for key in asked.get(ENTITY, ())):
            return asked
        given = set(_NAME_PART.findall(fold_text(request)))
        entities = tuple(dict.fromkeys(name_key(f.entity) for f in facts if _is_given(f.entity, given)))
        return asked | {ENTITY: entities} if entities else asked

    def _equal_to(self, number: float, step: float) -> list[DeclaredFact]:
        """Returns the facts whose value is this number, as it stands or in their declared unit: 0.912 is 91.2%."""
        scaled = [f for by in self._scales for f in self._near(number / by, step / by) if _scale(f.unit) == by]
        return self._near(number, step) + scaled

    def _near(self, number: float, step: float) -> list[DeclaredFact]:
        """Returns the facts whose value is this number, whichever of the two was rounded."""
        reach = min(max(number * 0.01, 0.005), 0.5)
        near = self._numeric[bisect_left(self._sizes, number - reach) : bisect_right(self._sizes, number + reach)]
        shown = step if step < 1 else 0
        return [f for f in near if abs(_size(f) - number) <= max(shown, _step(_size(f))) / 2 + number * 1e-12]

    def _numerals(self, text: str) -> Iterator[re.Match[str]]:
        """Finds the numerals that may be a fact's value."""
        if len(self._needles) > MAX_NEEDLES:
            return _NUMERAL.finditer(text)
        needles = [n for mark, marked in self._needles_by_mark.items() if mark in text for n in marked if n in text]
        return _numerals_with(needles, text)

    def _hits(self, text: str) -> Iterator[tuple[int, DeclaredFact]]:
        numerals = list(self._numerals(text))
        heading = _SCALE_OF_ALL.search(text) if numerals and ("illions" in text or "thousands" in text) else None
        for found in numerals:
            for number, step in _values(found[1], found[2] or (heading[1] if heading else None)):
                for fact in self._equal_to(number, step):
                    yield found.start(), fact

    def _numbers(self, text: str, request: str) -> set[int]:
        hits = list(self._hits(text))
        if not hits:
            return set()
        asked = self._asked(request, [fact for _, fact in hits])
        settled = [self._row_holds(fact, _line_at(text, position), asked) for position, fact in hits]
        found = {fact.fact_id for (_, fact), holds in zip(hits, settled, strict=True) if holds}
        hits = [hit for hit, holds in zip(hits, settled, strict=True) if holds is None]
        if not hits:
            return found
        nameable = {*asked.get(ENTITY, ()), *(entity for _, entity in self._names_in(text))}
        rest = {f.fact_id for f in self._numeric if f.fact_id not in found and name_key(f.entity) in nameable}
        if rest <= {fact.fact_id for _, fact in hits} and self._records_hold(rest, text, hits):
            return found | rest
        skeleton = "\n".join(dict.fromkeys(_LONE_NUMBERS.sub("", text).split("\n")))
        named = self._labels(skeleton) if len(skeleton) < 400 else None
        doubtful = []
        for position, fact in hits:
            if named is not None and self._is_plainly_held(fact, _line_at(text, position), asked, named):
                found.add(fact.fact_id)
            elif named is None or _may_be_named(fact, asked, named):
                doubtful.append((position, fact))
        doubtful = [(position, fact) for position, fact in doubtful if fact.fact_id not in found]
        if doubtful:
            excerpt = self._excerpt(text, [position for position, _ in doubtful])
            for reading in self.reader.readings(excerpt):
                found |= {f.fact_id for f in self._facts_equal_to(reading) if self._agrees(f, reading, asked, excerpt)}
        return found

    def _names_in(self, text: str) -> list[tuple[bytes, str]]:
        """Returns the letters of each name that a text may have, with its entity."""
        letters = letters_of(without_tags(text))
        return [(name, entity) for name, entity in self.reader.vocabulary.entity_letters if name in letters]

    def _records_hold(self, wanted: set[int], text: str, hits: list[tuple[int, DeclaredFact]]) -> bool:
        """Whether each of these facts is in a JSON record that says all about it, so that no more need be read."""
        records = {record_at(text, position) for position, fact in hits if fact.fact_id in wanted} - {""}
        if records and self._names_in(" ".join(keys_in(text))):
            return False  # where one key is an entity, a record's own keys may be too
        return wanted <= {fact.fact_id for record in records for fact in self._facts_of_record(record)}

    def _facts_of_record(self, record: str) -> Iterator[DeclaredFact]:
        """Yields the facts whose labels are all in a record. A value before its entity may be an outer name's."""
        for reading in self.reader.readings(record):
            for fact in self._facts_equal_to(reading):
                entity = name_key(fact.entity)
                needed = {**self.reader.vocabulary.labels[fact.fact_id], ENTITY: entity}
                is_labelled = all(reading.labels.get(dimension) == (key,) for dimension, key in needed.items())
                if is_labelled and any(entity == named for _, named in self._names_in(record[: reading.token.start])):
                    yield fact

    def _excerpt(self, text: str, positions: list[int]) -> str:
        """Returns the lines, and of a long line the records, that can say whose the values at these positions are."""
        names = [name for name, _ in self._names_in(text)] if len(text) > BEFORE else []

        def names_an_entity(record: str) -> bool:
            return any(map(letters_of(without_tags(record)).__contains__, names))

        return "\n".join(without_far_records(*line, names_an_entity) for line in _lines_around(text, positions))

    def _facts_equal_to(self, reading: LabelledValue) -> list[DeclaredFact]:
        amount = reading.token.amount
        assert amount is not None
        scales = {1, amount.scale, reading.scope.scale}
        facts = [f for scale in scales for f in self._equal_to(abs(amount.number) * scale, amount.step * scale)]
        return [f for f in facts if (float(f.value) < 0) == (amount.number < 0) or float(f.value) < 0]

    def _row_holds(self, fact: DeclaredFact, line: str, asked: Labels) -> bool | None:
        """Settles the commonest case unread: a row of a year and one value. None if that is not enough."""
        row, labels = _YEAR_ROW.fullmatch(line), self.reader.vocabulary.labels[fact.fact_id]
        if row is None or YEAR not in labels or float(fact.value) < 0:
            return None
        if row[1] != labels[YEAR]:
            return False
        wanted = {**labels, ENTITY: name_key(fact.entity)}
        is_asked_for = all(asked.get(dimension) == (key,) for dimension, key in wanted.items() if dimension != YEAR)
        return is_asked_for or None

    def _is_plainly_held(self, fact: DeclaredFact, line: str, asked: Labels, named: Labels) -> bool:
        """Whether the message is about the fact's entity alone, and the line has the fact's year and no other."""
        if {*asked.get(ENTITY, ()), *named.get(ENTITY, ())} != {name_key(fact.entity)} or "-" in line:
            return False
        for dimension, key in self.reader.vocabulary.labels[fact.fact_id].items():
            stated = _YEARS.findall(line) if dimension == YEAR else named.get(dimension) or asked.get(dimension, ())
            if list(stated) != [key]:
                return False
        return float(fact.value) >= 0

    def _agrees(self, fact: DeclaredFact, reading: LabelledValue, asked: Labels, text: str) -> bool:
        """Whether nothing gives a value to another entity or qualifier, and something names the fact's entity."""
        labels = reading.labels
        for dimension, key in self.reader.vocabulary.labels[fact.fact_id].items():
            stated = labels.get(dimension) or (asked.get(dimension) if dimension not in TIMES else None)
            if stated and key not in stated:
                return False
        entity, owners = name_key(fact.entity), labels.get(ENTITY, ())
        is_asked_for = entity in asked.get(ENTITY, ())
        if entity in owners:
            return True
        if _declared(labels):
            return False
        if _is_telling(fact) and (_is_part_of(entity, owners) or (is_asked_for and not reading.tight)):
            return True
        in_text = entity in self._labels(text).get(ENTITY, ())
        return not (owners and in_text) and (is_asked_for or (in_text and not _declared(asked)))

    def _strings(self, text: str, request: str) -> set[int]:
        strings = self.reader.strings
        spans = list(strings.occurrences(text))
        if not spans:
            return set()
        excerpt = self._excerpt(text, [start for start, _ in spans])
        asked = self._asked(request, [f for start, end in spans for f in strings.facts[spelling(text[start:end])]])
        found = set()
        for reading in self.reader.readings(excerpt, strings=True):
            for fact in strings.facts.get(spelling(reading.token.text), ()):
                # A path or an identifier speaks for itself, unless the message gives it to another fact's entity.
                speaks = shape(str(fact.value)) not in (WORDS, "digits") or " " in str(fact.value)
                if self._agrees(fact, reading, asked, excerpt) or (
                    speaks and not _declared(reading.labels) and _declared(asked) <= {name_key(fact.entity)}
                ):
                    found.add(fact.fact_id)
        return found


def _may_be_named(fact: DeclaredFact, asked: Labels, named: Labels) -> bool:
    entity = name_key(fact.entity)
    is_named = entity in asked.get(ENTITY, ()) or _is_part_of(entity, named.get(ENTITY, ()))
    return is_named or not any(map(str.isalpha, entity))


def _is_telling(fact: DeclaredFact) -> bool:
    """Whether a number has too many digits to be there by chance, and so outweighs a doubt about its owner."""
    return not isinstance(fact.value, str) and len(f"{_size(fact):g}".replace(".", "").lstrip("0")) >= 3


def _is_part_of(entity: str, names: Iterable[str]) -> bool:
    """Whether an entity is part of one of the names, as Corolla is of "Toyota Corolla"."""
    return any(entity in name.split(STRANGER) for name in names)


def _is_given(entity: str, given: set[str]) -> bool:
    """Whether these words hold "EUR/USD" whole, or enough of "invoice INV-88" or "PR 412" to tell which it is."""
    parts, last = _NAME_PART.findall(fold(entity)), fold(entity).rpartition(" ")[2]
    if sum(map(str.isdigit, last)) >= 3 or (any(map(str.isdigit, last)) and not last.isdecimal()):
        return given.issuperset(_NAME_PART.findall(last))
    return len(parts) > 1 and given.issuperset(parts)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else '"', text) if "\\" in text else text


def _scale(unit: str | None) -> float:
    """Returns the factor from this unit to the plain one that tools tend to use: seconds, bytes, a share."""
    scale, known = parse_unit(unit or "")
    return 0.01 if known == PERCENT else scale * (known.size if known else 1)


def _declared(labels: Labels) -> set[str]:
    return {key for key in labels.get(ENTITY, ()) if not key.startswith(STRANGER)}


def _size(fact: DeclaredFact) -> float:
    return abs(float(fact.value))


@lru_cache(maxsize=50_000)
def _step(size: float) -> float:
    """Returns the place of a declared value's last digit. A short one is taken to have lost zeros: 2.9 for 2.90."""
    whole, _, fraction = f"{size:.10f}".rstrip("0").partition(".")
    return 10.0 ** -max(len(fraction), 3 - len(whole.lstrip("0")), 0)


@lru_cache(maxsize=100_000)
def _values(numeral: str, scale: str | None) -> tuple[tuple[float, float], ...]:
    """Returns each way to read a run of digits: "2012,345" may be one number or two."""
    pieces = numeral.split(",")
    spellings = {numeral, *pieces} if len(pieces) > 1 else {numeral}
    amounts = [amount for spelled in spellings for comma in (False, True) if (amount := parse_numeral(spelled, comma))]
    scales = (1, SCALES[scale.lower()]) if scale else (1,)
    return tuple({(amount.number * factor, amount.step * factor) for amount in amounts for factor in scales})


def _needles(size: float) -> set[str]:
    """Returns digits of which some stand in every spelling of a value, whatever its separators and rounding."""
    needles = {"e-", "E-"} if size < 1 else {"e+", "E+"} if size >= 1e4 else set()
    half = _step(size) / 2
    for scale in (1, 1e3, 1e6, 1e9):
        if scale > 1 and size < max(scale, 1e4):
            break
        for value in (size - half, size, size + half, round(size, 1)):
            whole, _, fraction = f"{abs(value) / scale:.6f}".partition(".")
            if scale > 1 or size >= 1e4 or size == round(size):
                needles.add(whole[-3:])
            else:
                needles.update(f"{whole[-3:].removeprefix('0')}{point}{fraction[0]}" for point in ".,")
    return needles


def _numerals_with(needles: list[str], text: str) -> Iterator[re.Match[str]]:
    """Yields the numerals that have one of the needles. The text is read only where they stand."""
    read_to = 0
    for position in sorted(position for needle in needles for position in occurrences(text, needle)):
        read_to += len(text[read_to:position].rstrip(_IN_NUMERALS))
        while read_to <= position:
            found = _NUMERAL.search(text, read_to)
            if found is None:
                return
            read_to = found.end()
            if any(map(found[1].__contains__, needles)):
                yield found


def _longest_word(value: str) -> str:
    return max(re.findall(r"[a-z0-9]+", value.lower()), key=len, default="")


def _line_at(text: str, position: int) -> str:
    """Returns the line around a position, or enough of it."""
    before, after = text[max(position - 200, 0) : position], text[position : position + 200]
    return before.rpartition("\n")[2] + after.partition("\n")[0]


def _lines_around(text: str, positions: list[int]) -> list[tuple[str, list[int]]]:
    """Returns the lines that can say whose the values at these positions are, each with its own values' places."""
    lines = text.split("\n")
    wanted = set(range(5 if len(lines) > 2 * LINES_ABOVE else len(lines)))
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    own_lines: dict[int, list[int]] = defaultdict(list)
    for position in sorted(positions):
        line = bisect_right(starts, position) - 1
        own_lines[line].append(position - starts[line])
        wanted.update(range(max(line - LINES_ABOVE, 0), min(line + 6, len(lines))))
    # A row that gives its own year learns nothing from others that differ from it only in their numbers.
    dated = {_NUMBERS.sub("", lines[index]) for index in own_lines if _YEARS.search(lines[index])}
    for index in wanted - own_lines.keys() - {0, 1}:
        if "." in lines[index] and _NUMBERS.sub("", lines[index]) in dated:
            wanted.remove(index)
    return [(lines[index], own_lines[index]) for index in sorted(wanted)]
