"""Years, quarters, months and days, which label values whether or not a fact names them."""

import re
from collections.abc import Collection
from itertools import takewhile

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import SCALES, UNITS
from rotwatch.judge.reading.values.tokens import ENTITY, Token, TokenKind, at

YEAR, QUARTER, MONTH, DAY = TIMES = ("year", "quarter", "month", "day")

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name: f"{n:02}" for n, full in enumerate(_MONTH_NAMES.split(), 1) for name in (full, full[:3])}
_QUARTERS = {"first": "q1", "second": "q2", "third": "q3", "fourth": "q4"}
_YEAR = re.compile(r"(?:y|fy|cy|yr|year)?((?:1[89]|20)\d\d)")
_BEFORE_A_YEAR = words.CLOSED - {"has", "had", "with", "and"} | {"s", "'s"}
_FIELD_ENDS = words.BINDERS | {"|", words.CELL}


def looks_like_a_year(value: float | str) -> bool:
    return bool(_YEAR.fullmatch(str(value).removesuffix(".0")))


def mark_times(tokens: list[Token], years: Collection[str], quantities: Collection[str] = ()) -> None:
    """Turns times into labels. `years` are those that facts name, and `quantities` their units and values."""
    for index, token in enumerate(tokens):
        if (
            token.kind == TokenKind.NUMERAL
            and token.key not in quantities
            and at(tokens, index + 1).key not in quantities
        ):
            _mark_numeral(tokens, index, years)
        elif token.kind == TokenKind.WORD:
            _mark_word(tokens, index)


def _label(token: Token, dimension: str, key: str) -> None:
    token.kind, token.dimension, token.key = TokenKind.LABEL, dimension, key


def _is_year(token: Token) -> bool:
    return token.dimension == YEAR or (token.kind == TokenKind.NUMERAL and bool(_YEAR.fullmatch(token.key)))


def _is_day(token: Token) -> bool:
    return token.kind == TokenKind.NUMERAL and token.key.isdecimal() and 1 <= int(token.key) <= 31


def _mark_word(tokens: list[Token], index: int) -> None:
    token, before, after = tokens[index], at(tokens, index - 1), at(tokens, index + 1)
    if year := _YEAR.fullmatch(token.key):
        _label(token, YEAR, year[1])
    elif token.key in ("q1", "q2", "q3", "q4"):
        _label(token, QUARTER, token.key)
    elif token.key == "quarter" and before.key in _QUARTERS:
        _label(token, QUARTER, _QUARTERS[before.key])
        before.key = "the"  # so that "first" is not also read as the start of a span
    elif token.key in _MONTHS and (token.text[0].isupper() or token.key not in ("may", "mar", "march")):
        _label(token, MONTH, _MONTHS[token.key])
        place = index - 1 - (before.key == "of")
        if at(tokens, place).key in ("st", "nd", "rd", "th"):
            before = at(tokens, place - 1)
        if _is_day(before) and token.space == " " and at(tokens, index - 2).key not in words.BINDERS:
            _label(before, DAY, before.key.zfill(2))
        elif _is_day(after) and after.space == " " and at(tokens, index + 2).key not in UNITS:
            _label(after, DAY, after.key.zfill(2))


def _mark_numeral(tokens: list[Token], index: int, years: Collection[str]) -> None:
    token, before = tokens[index], at(tokens, index - 1)
    if len(token.key) == 2 and token.key.isdecimal():
        opens = not before.glued or at(tokens, index - 2).dimension == QUARTER
        if before.key == "'" and token.glued and opens and at(tokens, index + 1).key != "'":
            _label(token, YEAR, ("20" if token.key < "60" else "19") + token.key)
    elif _is_year(token) and not _mark_date(tokens, index) and not _is_quantity(tokens, index, years):
        _label(token, YEAR, token.key)


def _mark_date(tokens: list[Token], index: int) -> bool:
    """Marks 2024-03-05, 2024-03 and 2007–12."""
    year, parts = tokens[index], []
    for offset in (1, 3):
        dash, part = at(tokens, index + offset), at(tokens, index + offset + 1)
        if not (dash.key in ("-", "/", "–") and dash.glued and part.glued and re.fullmatch(r"\d\d", part.key)):
            break
        parts.append(part)
    if not parts:
        return False
    _label(year, YEAR, year.key)
    if len(parts) == 1 and (parts[0].key > "12" or tokens[index + 1].key == "–"):
        _label(parts[0], YEAR, year.key[:2] + parts[0].key)
    else:
        for part, dimension in zip(parts, (MONTH, DAY), strict=False):
            _label(part, dimension, part.key)
    return True


def _counts_what_follows(tokens: list[Token], index: int) -> bool:
    """Whether it is as in "holds 1950 crates". In "the 2012 emissions" or "2012 emissions were 3", it is a year."""
    before = at(tokens, index - 1)
    clause = list(takewhile(lambda token: token.key not in ("\n", ".", ";"), tokens[index + 1 : index + 9]))
    nouns = takewhile(lambda token: token.key.isalpha() and token.key not in words.COMMON, clause[:2])
    is_an_object = before.key in words.BINDERS or (before.kind == TokenKind.WORD and before.key not in _BEFORE_A_YEAR)
    has_a_value = any(token.kind in (TokenKind.NUMERAL, TokenKind.VALUE) and not _is_year(token) for token in clause)
    return is_an_object and not has_a_value and any(noun.key.endswith("s") for noun in nouns)


def _is_quantity(tokens: list[Token], index: int, years: Collection[str]) -> bool:
    """Whether a numeral such as 2017 is a value that only looks like a year."""
    before, after = at(tokens, index - 1), at(tokens, index + 1)
    earlier, later = at(tokens, index - 2), at(tokens, index + 2)
    if before.key in ("in", "during", "since", "year") or (before.key in words.BINDERS and earlier.key == "year"):
        return False
    is_span = (
        before.key in ("from", "between") and after.key in ("to", "and", "until", *words.DASHES) and _is_year(later)
    )
    if after.key in words.BINDERS or is_span:
        return False
    if after.key in ("(", "in", "[", "@") and _is_year(later) and at(tokens, index + 3).key not in ("in", "("):
        return True
    if earlier.dimension == YEAR and before.key in ("to", "and"):
        return False
    if before.key in words.BINDERS and (earlier.dimension == YEAR or earlier.key in ("value", "amount")):
        return True
    if tokens[index].key in years:
        return before.key in ("~", "≈") or (before.key in words.BINDERS and after.key in UNITS)
    if after.kind == TokenKind.WORD and not after.space and after.key.isascii():
        return after.key != "s"
    if after.key in UNITS or after.key in SCALES or before.key in words.HEDGES or before.key in ("$", "€", "£", "+"):
        return True
    if _counts_what_follows(tokens, index):
        return True
    if not "1950" <= tokens[index].key <= "2050" and "1950" <= next(iter(years), "2000") <= "2050":
        return before.key not in words.TIME_PREPOSITIONS
    if before.key in _FIELD_ENDS and earlier.dimension == YEAR and after.kind == TokenKind.NEWLINE:
        return not _is_year(at(tokens, index - 4))
    links = words.ARROWS | {"to"}
    if before.key in links and earlier.kind == TokenKind.NUMERAL:
        return after.kind != TokenKind.NUMERAL and after.key != "("
    if after.key in links and later.kind == TokenKind.NUMERAL and not _is_year(later):
        return before.key == "from" or before.key in words.BINDERS or before.dimension == ENTITY
    follows_key = before.key in words.BINDERS or before.dimension == ENTITY or before.key in ("is", "was", "at")
    if before.is_qualifier and not years and after.kind in (TokenKind.MARK, TokenKind.NEWLINE):
        return True  # "key size 2048"
    ends_clause = after.kind == TokenKind.NEWLINE or (
        after.key in (",", ";", ".", "}") and later.kind != TokenKind.NUMERAL
    )
    return follows_key and ends_clause and not earlier.key.startswith(("year", "yr", "date", "period"))
