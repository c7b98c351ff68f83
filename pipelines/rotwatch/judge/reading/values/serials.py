"""Names such as "order 101", which a text may give by the number alone, under any other word or none."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from rotwatch.judge.reading.values.doubts import MAX_SIGNS, TELLING_DIGITS, is_alike
from rotwatch.judge.reading.values.facts import DeclaredFact, Role, Statement
from rotwatch.judge.reading.values.times import looks_like_a_year
from rotwatch.judge.reading.values.tokens import Token, tokenize
from rotwatch.judge.reading.values.vocabulary import name_key

_NUMBERED = re.compile(r"([^\W\d_]\D*?) #?0*(\d{1,15})")
_WHOLE_NUMBER = re.compile(r"(?<!\d)(?<!\d\.)0*(\d+)(?!\.?\d)")
_NEAR = 80  # characters between a name's number and its value


def serial_of(fact: DeclaredFact) -> str | None:
    return name[2] if (name := _NUMBERED.fullmatch(fact.entity)) else None


def with_serial_aliases(facts: Sequence[DeclaredFact]) -> Iterator[DeclaredFact]:
    """Adds "order=101", and the number alone if it is too long to stand there by chance."""
    owners = Counter(serial for _, serial in {(name_key(fact.entity), serial_of(fact)) for fact in facts})
    for fact in facts:
        aliases = []
        if name := _NUMBERED.fullmatch(fact.entity):
            noun, serial = name.groups()
            is_telling = owners[serial] == 1 and len(serial) >= TELLING_DIGITS and not looks_like_a_year(float(serial))
            aliases = [f"{noun}{sign}{serial}" for sign in "=:#"] + [serial] * is_telling
        yield replace(fact, aliases=(*fact.aliases, *aliases))


def near_serials(facts: Sequence[DeclaredFact], text: str) -> Iterator[Statement]:
    """Finds what may be a fact's value near its number: the value itself, or later in the line one that is like it."""
    places = defaultdict(list)
    for match in _WHOLE_NUMBER.finditer(text):
        places[match[1]].append(match.span())
    serials = {serial_of(fact) for fact in facts} & places.keys()
    numerals = [token for token in tokenize(text) if token.amount]
    starts = [token.start for token in numerals]

    def spans(fact: DeclaredFact) -> Iterator[tuple[int, int]]:
        for start, end in places.get(serial_of(fact) or "", ())[:MAX_SIGNS]:
            low, high = max(start - _NEAR, 0), end + _NEAR
            if isinstance(fact.value, str):
                pattern = re.compile(re.escape(fact.value), re.IGNORECASE)
                yield from (match.span() for match in pattern.finditer(text, low, high + len(fact.value)))
                continue
            for token in numerals[bisect_left(starts, low) : bisect_left(starts, high)]:
                follows = token.start >= end and "\n" not in text[end : token.start] and token.text not in serials
                if not token.start <= start < token.end and _may_be(token, fact.value, follows):
                    yield token.start, token.end

    for fact in facts:
        for start, end in islice(spans(fact), MAX_SIGNS):
            yield Statement(fact.fact_id, Role.DOUBTFUL, text[start:end], start, end, is_doubtful=True)


def _may_be(token: Token, value: float, follows: bool) -> bool:
    number = token.amount.number if token.amount else 0
    has_its_form = (number % 1 == 0) == (value % 1 == 0)
    return number == abs(value) or (follows and has_its_form and is_alike(number, abs(value)))
