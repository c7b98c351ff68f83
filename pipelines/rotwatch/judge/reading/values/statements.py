"""Lists the values that a text states for each of a set of facts."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice, product

from rotwatch.judge.reading.numerals import PERCENT, UNITS, Amount, factors, is_in_unit
from rotwatch.judge.reading.values.amounts import mark_amounts
from rotwatch.judge.reading.values.binding import Binder
from rotwatch.judge.reading.values.doubts import is_alike, may_be, under_other_names, unread
from rotwatch.judge.reading.values.facts import DeclaredFact, Role, Statement
from rotwatch.judge.reading.values.markup import mask
from rotwatch.judge.reading.values.order import settle
from rotwatch.judge.reading.values.outline import nest
from rotwatch.judge.reading.values.scope import LabelledValue, Labels, LabelScope
from rotwatch.judge.reading.values.serials import near_serials, serial_of, with_serial_aliases
from rotwatch.judge.reading.values.strings import SERIAL, WORDS, Strings, abridges, shape
from rotwatch.judge.reading.values.times import TIMES, mark_times
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, Token, TokenKind, fold_text, tokenize
from rotwatch.judge.reading.values.undeclared_names import mark_strangers
from rotwatch.judge.reading.values.vocabulary import Vocabulary, name_key

MAX_CANDIDATES = 12  # facts that one vaguely labelled value is tried against; past this, those nearest in value
FEW = 20  # a smaller count is too likely to equal a fact by chance

_CODE = re.compile(r"[A-Z]+[-_]\d{3,}")
_DENIAL = re.compile(r"(?:\b(?:not|never|no longer|yet to)|n['’]t)(?: (?:yet|be|been|an?|the|in|at))*+ [*`\"']*+$")
_ASSERTED = (Role.FIRM, Role.SHARED, Role.LOOSE)
_FactKey = tuple[str, bool]  # an entity, and whether the value is a string


class ValueReader:
    """Reads any number of texts for one set of facts."""

    def __init__(self, facts: Iterable[DeclaredFact]) -> None:
        self.vocabulary = Vocabulary(facts)
        facts = self.vocabulary.facts
        self.strings = Strings(facts)
        self._unit_words = frozenset(token.key for unit in {f.unit for f in facts} for token in tokenize(unit or ""))
        self._sizes = {abs(fact.value) for fact in facts if not isinstance(fact.value, str)} - set(range(FEW))
        self._facts: dict[_FactKey, dict[tuple[str, ...], list[DeclaredFact]]] = defaultdict(lambda: defaultdict(list))
        for fact in facts:
            dimensions = tuple(sorted(self.vocabulary.labels[fact.fact_id]))
            self._facts[name_key(fact.entity), isinstance(fact.value, str)][dimensions].append(fact)
        # The rivals of INV-2041 are other invoices, which the vocabulary knows, and not the names around it.
        self._has_only_codes = all(_CODE.fullmatch(fact.entity) and not fact.aliases for fact in facts)
        self._indexes: dict[object, dict[tuple[str, ...], list[DeclaredFact]]] = {}
        self._times: dict[str, Labels] = {}

    def _under_whole_names(self, text: str) -> list[Statement]:
        found: list[Statement] = []
        if any(not is_string for _, is_string in self._facts):
            readings = self.readings(text)
            amounts = [_amount(r) for r in readings if r.role in _ASSERTED and ENTITY in r.labels]
            in_percent = 2 * sum(amount.unit == PERCENT for amount in amounts) > max(len(amounts), 2)
            found += [statement for r in readings for statement in self._numbers(r, text, in_percent)]
            found += under_other_names(readings, self.vocabulary)
        if self.strings.facts:
            found += [statement for r in self.readings(text, strings=True) for statement in self._strings(r, text)]
        return [*found, *unread(mark_strangers(self._tokens(text, strings=True)), self.vocabulary, text)]

    def statements(self, text: str) -> list[Statement]:
        """Where a text says nothing of "order 101" under that name, it is read again for "order=101" or "#101".

        The number may be something else's, so there the right value counts and another leaves the fact unknown.
        """
        found = self._under_whole_names(text)
        values = {fact.fact_id: fact.value for fact in self.vocabulary.facts}
        stated = {each.fact_id for each in found if each.role in _ASSERTED or each.number == values[each.fact_id]}
        left = {
            fact.fact_id: fact
            for fact in self.vocabulary.facts
            if fact.fact_id not in stated and (serial := serial_of(fact)) and serial in text
        }
        if not left:
            return found
        found += [
            statement._replace(role=Role.POSSIBLE, is_doubtful=True)
            for statement in self._by_serial._under_whole_names(text)
            if statement.fact_id in left and statement.role in _ASSERTED
        ]
        return [*found, *near_serials(list(left.values()), text)]

    @cached_property
    def _by_serial(self) -> "ValueReader":
        return ValueReader(with_serial_aliases(self.vocabulary.facts))

    def _tokens(self, text: str, strings: bool) -> list[Token]:
        tokens = tokenize(mask(text))
        if strings:
            return self.strings.mark_rivals(self.vocabulary.mark(self.strings.mark(tokens, text), text), text)
        return self.strings.hide_names(self.vocabulary.mark(tokens, text), text)

    def readings(self, text: str, strings: bool = False) -> list[LabelledValue]:
        """Returns each number in a text, or each string, with the labels that the text gives it."""
        tokens = self._tokens(text, strings)
        mark_times(tokens, self.vocabulary.years, self.vocabulary.quantities)
        if not strings:
            tokens = mark_amounts(tokens, text, self.vocabulary.units)
        binder = Binder(self._unit_words)
        binder.text(nest(tokens if self._has_only_codes else mark_strangers(tokens)), LabelScope({}))
        settle(binder.readings, (lambda _: {}) if strings else self._implied_times)
        return [r for r in binder.readings if r.token.kind == TokenKind.VALUE and (strings or r.token.amount)]

    def _implied_times(self, labels: Labels) -> Labels:
        """Returns the times of an entity's facts, in order, for values that the text gives no time."""
        entities = labels.get(ENTITY, ())
        if len(entities) != 1 or (entities[0], False) not in self._facts:
            return {}
        if entities[0] not in self._times:
            known = [self.vocabulary.labels[f.fact_id] for fs in self._facts[entities[0], False].values() for f in fs]
            times = {time: tuple(sorted({found[time] for found in known if time in found})) for time in TIMES}
            varying = {time: keys for time, keys in times.items() if len(keys) > 1}
            self._times[entities[0]] = varying if len(varying) == 1 else {}
        return {time: keys for time, keys in self._times[entities[0]].items() if time not in labels}

    def _candidates(self, reading: LabelledValue, is_string: bool) -> Iterator[tuple[DeclaredFact, Role]]:
        """Yields the facts whose labels don't contradict a value's, firmly only where it can be no other's."""
        labels, entities = reading.labels, reading.labels.get(ENTITY, ())
        for entity in entities if len(entities) <= MAX_CANDIDATES else ():
            matches: list[tuple[tuple[str, ...], list[DeclaredFact]]] = []
            for dimensions, facts in self._facts.get((entity, is_string), {}).items():
                named = tuple(name for name in dimensions if name in labels)
                index = self._index((entity, is_string, dimensions), named, facts)
                choices = islice(product(*(labels[name] for name in named)), MAX_CANDIDATES)
                matches += [(named, index[keys]) for keys in choices if keys in index]
            if not is_string:
                matches = [(named, fs) for named, fs in matches if len(fs) > 1 or factors(_amount(reading), fs[0].unit)]
            most = max((len(named) for named, _ in matches), default=0)
            matches = [(named, facts) for named, facts in matches if len(named) == most]
            for named, facts in matches:
                whole = len(named) == len(self.vocabulary.labels[facts[0].fact_id])
                sure = len(facts) == 1 and (whole or len(matches) == 1)
                sure = sure and all(len(labels[name]) == 1 for name in (ENTITY, *named))
                if reading.role is Role.ASIDE and len(entities) > 1:
                    continue  # a count that follows several names is of them all
                role = reading.role if sure or reading.role is Role.ASIDE else Role.POSSIBLE
                for fact in _nearest(facts, reading):
                    yield fact, role

    def _number_candidates(self, reading: LabelledValue) -> Iterator[tuple[DeclaredFact, Role]]:
        """Adds, in prose, the facts of the entity last spoken of, since a passing name or noun may have misled."""
        found = dict(self._candidates(reading, is_string=False))
        yield from found.items()
        owners, is_carried = reading.labels.get(ENTITY, ()), ENTITY in reading.scope.carried
        declared = tuple(key for key in owners if not key.startswith(STRANGER))
        if not (reading.scope.prose or is_carried or (reading.qualified and not owners)):
            return
        # One capital may be any word's, at the start of a sentence. Several are a name's.
        is_named = not is_carried and any(key.count(STRANGER) > 1 for key in owners)
        times = {t: keys for t, keys in reading.labels.items() if t in TIMES and (reading.pinned or t in reading.own)}
        for fact, _ in self._candidates(replace(reading, labels={ENTITY: declared or reading.topic} | times), False):
            labels, amount = self.vocabulary.labels[fact.fact_id], _amount(reading)
            fits = all(key in reading.labels.get(name, ()) for name, key in labels.items())
            is_measured = is_in_unit(amount, fact.unit) and bool(labels.keys() - set(TIMES))
            is_likely = is_measured or (fits and not is_named) or (is_carried and amount.number == fact.value)
            is_open = declared or not owners or (len(reading.topic) == 1 and is_likely)
            if is_open and fact not in found and may_be(fact, labels, reading, amount):
                is_told = is_measured and (fits or not reading.qualified) and not reading.tight
                yield (
                    fact,
                    Role.POSSIBLE
                    if is_told and (reading.role is not Role.ASIDE or amount.number == fact.value)
                    else Role.DOUBTFUL,
                )

    def _index(
        self, group: object, named: tuple[str, ...], facts: list[DeclaredFact]
    ) -> dict[tuple[str, ...], list[DeclaredFact]]:
        if (group, named) not in self._indexes:
            index: dict[tuple[str, ...], list[DeclaredFact]] = {}
            for fact in sorted(facts, key=lambda fact: fact.value):
                labels = self.vocabulary.labels[fact.fact_id]
                same = index.setdefault(tuple(labels[name] for name in named), [])
                same.append(fact)
            self._indexes[group, named] = index
        return self._indexes[group, named]

    def _numbers(self, reading: LabelledValue, text: str, in_percent: bool) -> Iterator[Statement]:
        token, amount = reading.token, _amount(reading)
        measure = reading.context.measure or reading.scope.measure
        for fact, role in self._number_candidates(reading):
            if (found := factors(amount, fact.unit)) is None:
                continue
            scales, conversions = found
            in_brackets = text[token.start - 1 : token.start] + text[token.end : token.end + 1] == "()"
            if reading.context.negative or (in_brackets and not reading.scope.remark):
                scales += tuple(-scale for scale in scales)
            labels = self.vocabulary.labels[fact.fact_id]
            named = reading.labels.keys() - reading.scope.carried
            unnamed = any(name not in named and name not in TIMES for name in labels)
            known = reading.context.is_subject or bool(measure and not reading.context.measure)
            is_count_or_rate = token.text.isdecimal() or amount.unit == PERCENT
            if role is Role.ASIDE and labels and labels.keys() <= set(TIMES) and not is_count_or_rate:
                continue  # a change between two years is not either year's value, even if it equals one
            if unnamed and reading.context.counts and token.text.isdecimal() and amount.number < FEW:
                continue  # a few of something else
            size, is_timeless = abs(float(fact.value)), labels.keys().isdisjoint(TIMES)
            is_rate = amount.unit == PERCENT and not fact.unit
            if is_rate and size < 1 and is_timeless:
                scales += (0.01,)
            if role is Role.DOUBTFUL:
                pass
            elif is_rate and not (in_percent and size <= 200):
                as_rate = Role.SHARED if reading.context.keyed and not unnamed else Role.POSSIBLE
                role = as_rate if role in _ASSERTED and is_timeless and size <= 100 else Role.ASIDE
            elif role is not Role.ASIDE and (
                (unnamed and known) or self._is_difference(fact, reading) or self._is_stray(fact, reading, scales)
            ):
                role = Role.POSSIBLE
            elif role is Role.LOOSE and fact.unit and amount.unit:
                role = Role.SHARED  # the unit says what is measured
            elif role is Role.FIRM and text[token.end : token.end + 1] == "-":
                role = Role.SHARED  # "a three-day trial" may describe something else
            elif role is Role.FIRM and any(name not in reading.labels and name not in TIMES for name in labels):
                role = Role.SHARED
            surplus = [keys[0] for name, keys in sorted(reading.labels.items()) if name not in (*labels, ENTITY)]
            place, step = (token.text, token.start, token.end), _step(amount, reading.context.hedged)
            called = " ".join([*measure.split(), *surplus]) or None
            doubt = (reading.scope.prose or reading.qualified) and may_be(fact, labels, reading, amount)
            yield Statement(fact.fact_id, role, *place, amount.number, step, scales, conversions, called, known, doubt)

    def _is_stray(self, fact: DeclaredFact, reading: LabelledValue, scales: tuple[float, ...]) -> bool:
        """Whether a value merely stands near a fact's name, as in "the page for Peru gave a 404".

        Unless a time ties the two, it takes two of three signs: the fact's qualifiers, a direct link such as "is", and
        a likely slip, which is a value like the fact's or another fact's own.
        """
        labels, amount = self.vocabulary.labels[fact.fact_id], _amount(reading)
        times = labels.keys() & TIMES
        if reading.context.former and not times:
            return True
        is_count = reading.context.counts and reading.token.text.isdecimal()
        is_named = labels.keys() <= reading.labels.keys()
        is_keyed = reading.context.keyed or is_in_unit(amount, fact.unit)
        if is_named and is_keyed and reading.qualified and not reading.context.measure:
            return False  # "three retries"
        if (reading.context.direct and (is_named or times)) or (times and (reading.pinned or not is_count)):
            return False
        if not is_named and (reading.context.counts or not reading.context.direct):
            return True
        if is_count and amount.number < FEW and float(fact.value) % 1:
            return True
        if not fact.unit and amount.unit in (UNITS["min"], UNITS["h"]):
            return True  # "failed after 4 minutes"
        if amount.number % 1 and float(fact.value) % 1:
            return False  # counts and codes are whole numbers
        sizes = [abs(amount.number * scale) for scale in scales]
        return not any(size in self._sizes or is_alike(size, abs(float(fact.value))) for size in sizes)

    def _is_difference(self, fact: DeclaredFact, reading: LabelledValue) -> bool:
        """Whether a value with no time of its own is the change from this fact to another of its entity."""
        labels, amount = self.vocabulary.labels[fact.fact_id], _amount(reading)
        others = self._facts[name_key(fact.entity), False][tuple(sorted(labels))]
        if reading.pinned or labels.keys().isdisjoint(TIMES) or len(others) > MAX_CANDIDATES:
            return False
        changes = (abs(float(other.value) - float(fact.value)) for other in others if other is not fact)
        return any(abs(change - abs(amount.number)) <= amount.step / 2 for change in changes)

    def _strings(self, reading: LabelledValue, text: str) -> Iterator[Statement]:
        token, in_prose = reading.token, reading.scope.prose
        denial = _DENIAL.search(text, max(token.start - 30, 0), token.start)
        start = denial.start() if denial else token.start
        place, owners = (text[start : token.end], start, token.end), self.strings.facts.get(token.key, [])
        claimed, is_keyed = False, reading.context.direct and reading.qualified
        for fact, role in self._candidates(reading, is_string=True):
            value = str(fact.value)
            is_given = reading.near if shape(value).startswith(SERIAL) else reading.tight or is_keyed
            is_like = shape(value) == shape(token.text)
            is_rival = fact in owners if denial else is_given and is_like and not abridges(token.text, value)
            if shape(value) == WORDS and in_prose:
                # A sentence says many things of one entity, so only a name under the fact's own qualifier is a rival.
                is_like = value[:1].isupper() == token.text[:1].isupper()
                is_rival = is_rival and (bool(denial) or (is_like and (is_keyed or not fact.qualifiers)))
                role = Role.SHARED if role is Role.FIRM else role
            role = role if role in (Role.FIRM, Role.SHARED) and is_rival else Role.POSSIBLE
            claimed = claimed or role is not Role.POSSIBLE or fact in owners
            measure = None if is_keyed else reading.context.measure or None
            yield Statement(fact.fact_id, role, *place, measure=measure, is_doubtful=(in_prose or is_keyed) and is_like)
        # A path or an identifier speaks for itself, so it needs no entity beside it.
        entities = reading.labels.get(ENTITY, ())
        strangers = [key for key in entities if key.startswith(STRANGER)]
        speaks = shape(token.text) not in (WORDS, "digits") or " " in token.text
        for fact in owners[:MAX_CANDIDATES] if (in_prose or speaks) and not claimed else ():
            # "Bob: ..." is a rival of Alice and "order 8: ..." of order 9, but "Files: ..." is only a heading.
            is_anothers = any(key[-1].isdigit() or (reading.tight and fact.entity.istitle()) for key in strangers)
            if in_prose and token.text[:1].isupper() and _squeezed(fact.entity) in _squeezed(text):
                is_anothers = is_anothers and not fact.qualifiers  # and so does a name, in prose about the entity
            elif not speaks or name_key(fact.entity) in entities:
                is_anothers = True
            yield Statement(fact.fact_id, Role.DOUBTFUL if is_anothers else Role.POSSIBLE, *place, is_doubtful=True)


@lru_cache(maxsize=2)  # an entity, and the summary that is being read
def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold_text(text))


def _amount(reading: LabelledValue) -> Amount:
    """Returns a value's amount, with the scale and unit of its heading if it has none of its own."""
    amount, scope = reading.token.amount, reading.scope
    assert amount is not None
    if amount.unit or amount.scale != 1 or (scope.scale == 1 and not scope.unit):
        return amount
    return replace(amount, scale=scope.scale, unit=scope.unit)


def _step(amount: Amount, hedged: bool) -> float:
    """Returns an amount's precision. The zeros of "about 1,800" don't count, though two digits always do."""
    step = amount.step
    while hedged and step >= 1 and abs(amount.number) >= step * 100 and amount.number % (step * 10) == 0:
        step *= 10
    return step


def _nearest(facts: list[DeclaredFact], reading: LabelledValue) -> list[DeclaredFact]:
    if len(facts) <= MAX_CANDIDATES:
        return facts
    value = reading.token.amount.number if reading.token.amount else reading.token.text
    middle = bisect_left(facts, value, key=lambda fact: fact.value)
    return facts[max(middle - 2, 0) : middle + 2]
