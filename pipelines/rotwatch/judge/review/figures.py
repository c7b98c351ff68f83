"""The numbers in a passage, and whether each is a fact's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rotwatch.judge.reading.numerals import (
    SCALES,
    UNITS,
    Amount,
    factors,
    parse_numeral,
    parse_unit,
    uses_decimal_commas,
)
from rotwatch.judge.reading.words import SPELT_NUMBERS
from rotwatch.judge.review.questions import AskedFact

_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)%])[-−])?(?P<currency>[$€£¥])?(?<![\w.])"
    rf"(?P<digits>\d+(?:[.,]\d+)*|(?:{'|'.join(SPELT_NUMBERS)})\b)"
    rf"(?:\s?(?P<scale>{'|'.join(SCALES)})\b)?(?=[\s-]?(?P<unit>%|[^\W\d_]*))",
    re.IGNORECASE | re.ASCII,
)


class Value(NamedTuple):
    shown: str
    is_right: bool
    # None for a value that the passage does not spell out.
    start: int | None


def figures(fact: AskedFact, text: str) -> Iterator[Value]:
    """Yields the numbers in a unit that a fact could have. One is right within tolerance, or to its last digit."""
    true, decimal_commas = fact.number or 0, uses_decimal_commas(text)
    for found in _NUMBER.finditer(text):
        digits, unit = found["digits"].lower(), found["currency"] or found["unit"]
        amount = Amount(SPELT_NUMBERS[digits], 0) if digits in SPELT_NUMBERS else parse_numeral(digits, decimal_commas)
        if amount is None:
            continue
        amount.number *= -1 if found["sign"] else 1
        amount.scale, amount.unit = SCALES.get((found["scale"] or "").lower(), 1), UNITS.get(unit.lower())
        if found["scale"] == "m" and (own := parse_unit(fact.unit or "")[1]) and own.family == "length":
            amount.scale, amount.unit, unit = 1, UNITS["metres"], ""
        if allowed := factors(amount, fact.unit):
            is_right = any(
                abs(amount.number * factor - true) <= max(abs(true) * fact.tolerance, amount.step * factor / 2)
                for factor in allowed[0]
            )
            shown_unit = "" if found["currency"] else unit if amount.unit else fact.unit or ""
            yield Value(f"{found[0]} {shown_unit}".strip().replace(" %", "%"), is_right, found.start())
