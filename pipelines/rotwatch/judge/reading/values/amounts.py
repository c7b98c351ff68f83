"""Makes values of the numerals that are left, each with its sign, scale word and unit."""

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import CURRENCIES, PERCENT, SCALES, UNITS, Amount, Unit
from rotwatch.judge.reading.values.times import looks_like_a_year
from rotwatch.judge.reading.values.tokens import Token, TokenKind, at

_MINUSES = frozenset("-−–‑")
_LIST_OPENERS = frozenset(["\n", "-", "#", "(", ">"])
_NUMBERED = frozenset(["table", "step", "part", "section", "phase"])
_HAVING = frozenset(["has", "have", "had", "holds", ":"])
_SHORT_SCALES = frozenset(["mio", "mln", "mil"])
_CLAUSE_ENDS = frozenset(".,;\n")
_ITEM_ENDS = _CLAUSE_ENDS | {"and", "in"}


def mark_amounts(tokens: list[Token], text: str, units: dict[str, Unit]) -> list[Token]:
    marked: list[Token] = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        index += 1
        if token.kind == TokenKind.WORD and token.key in words.SPELT_NUMBERS:
            index = _spell_out(tokens, index - 1, units)
        elif token.kind == TokenKind.NUMERAL:
            token.kind = TokenKind.WORD if _is_not_a_quantity(tokens, index - 1, units) else TokenKind.VALUE
        elif token.key in ("a", "an") and at(tokens, index).is_qualifier and at(tokens, index + 1).key in _ITEM_ENDS:
            token.kind, token.amount = TokenKind.VALUE, Amount(1, 1)  # "two errors and a warning"
        if token.kind == TokenKind.VALUE:
            _take_prefixes(token, marked)
            index = _take_smaller_time(token, tokens, _take_suffixes(token, tokens, index, units))
            token.text = text[token.start : token.end]
        marked.append(token)
    return marked


def _spell_out(tokens: list[Token], index: int, units: dict[str, Unit]) -> int:
    """Makes a value of the number in "has three", "is twenty-one." and "three tests failed". Returns where it ends."""
    token, end = tokens[index], index + 1
    number, joined = words.SPELT_NUMBERS[token.key], end + (at(tokens, end).key == "-")
    if number >= 20 and (ones := words.SPELT_NUMBERS.get(at(tokens, joined).key, 10)) < 10:
        number, end = number + ones, joined + 1
    after, following = at(tokens, end), tokens[end : end + (1 if number == 1 else 3)]
    is_measured = after.key in units or after.key in SCALES or any(other.is_qualifier for other in following)
    if after.key in _CLAUSE_ENDS or (after.key != "of" and (is_measured or at(tokens, index - 1).key in _HAVING)):
        token.kind, token.amount, token.end = TokenKind.VALUE, Amount(number, 1), tokens[end - 1].end
    return end


def _is_not_a_quantity(tokens: list[Token], index: int, units: dict[str, Unit]) -> bool:
    """Whether a numeral is a list number, a footnote, a clock time, or part of a word: gpt-4, 3rd, 20-year."""
    token, before, after = tokens[index], at(tokens, index - 1), at(tokens, index + 1)
    earlier, later = at(tokens, index - 2), at(tokens, index + 2)
    if after.kind == TokenKind.WORD and not after.space and after.key.isascii():
        is_name = after.text == "G" or (after.key == "s" and looks_like_a_year(token.key))  # 5G, the 1960s
        return is_name or (after.key not in units and after.key not in SCALES and after.key != "x")
    if not token.key.isdecimal():
        return False
    if before.key in _NUMBERED and before.kind == TokenKind.WORD and len(token.key) <= 2:
        return True
    if len(token.key) <= 5 and before.key in _LIST_OPENERS and after.key in (".", ")") and after.glued:
        opens_line = before.key == "\n" or earlier.key in ("\n", "#")
        if opens_line and later.kind != TokenKind.NEWLINE:
            return True
    if len(token.key) <= 2 and after.key == ")" and before.key in (";", ":", ",", ".") and later.text[:1].isalpha():
        return True
    if len(token.key) <= 2 and (before.key, after.key) == ("(", ")") and later.text[:1].isupper():
        return earlier.kind not in (TokenKind.LABEL, TokenKind.WORD)
    if before.key == "[" and after.key == "]" and len(token.key) <= 2 and earlier.key not in words.BINDERS:
        return True
    if before.key in ("-", ":") and before.glued and token.glued and earlier.kind == TokenKind.WORD:
        return before.key == "-" or earlier.key.isdecimal()
    if after.key in ("-", ":") and after.glued and later.glued:
        if after.key == "-":
            return later.kind == TokenKind.WORD and later.key not in units
        return len(token.key) <= 2 and later.key.isdecimal()
    return token.space == "_" and before.kind == TokenKind.WORD


def _take_prefixes(token: Token, marked: list[Token]) -> None:
    amount = token.amount
    assert amount is not None
    while marked:
        before, earlier = marked[-1], at(marked, len(marked) - 2)
        is_sign = not token.space and (not before.glued or earlier.kind in (TokenKind.MARK, TokenKind.NEWLINE))
        is_minus = before.key == "minus" and earlier.kind != TokenKind.VALUE and earlier.key != ")"
        is_negative = is_minus or (before.key == "negative" and before.kind == TokenKind.WORD)
        if before.key in CURRENCIES and before.kind != TokenKind.LABEL and not amount.unit:
            amount.unit = UNITS[before.key]
        elif (before.key in _MINUSES and is_sign) or is_negative:
            amount.number = -amount.number
        elif before.key == "+" and is_sign:
            amount.signed = True
        else:
            return
        token.start, token.space = before.start, before.space
        marked.pop()


def _take_smaller_time(token: Token, tokens: list[Token], index: int) -> int:
    """Adds the minutes of "7h 35m" to its hours, or the seconds of "2 min 5 s" to its minutes."""
    amount, rest, name = token.amount, at(tokens, index).amount, at(tokens, index + 1)
    unit = UNITS.get("min" if name.key == "m" else name.key)
    if not (amount and rest and unit and unit.family == "time"):
        return index
    larger = UNITS["min"] if tokens[index - 1].key == "m" else amount.unit
    if larger != Unit("time", 60 * unit.size):
        return index
    token.amount, token.end = Amount(amount.number * 60 + rest.number, rest.step, unit=unit), name.end
    return index + 2


def _take_suffixes(token: Token, tokens: list[Token], index: int, units: dict[str, Unit]) -> int:
    amount = token.amount
    assert amount is not None
    for _ in range(4):
        after, later = at(tokens, index), at(tokens, index + 1)
        if after.kind not in (TokenKind.WORD, TokenKind.MARK) or len(after.space) > 3 or later.key == "=":
            break
        if after.key == "b" and not after.glued and later.kind == TokenKind.WORD:
            break
        # "3 Mio. t", "30-second"
        is_joint = tokens[index - 1].key in _SHORT_SCALES if after.key == "." else after.key == "-" and later.glued
        if after.key == "mm" and amount.unit:
            amount.scale *= 1e6  # "$3MM"
        elif after.key in SCALES and (amount.unit.family != "mass" if amount.unit else after.key not in units):
            amount.scale *= SCALES[after.key]
        elif after.key in units and not amount.unit:
            amount.unit = units[after.key]
        elif (after.key, later.key) == ("per", "cent"):
            amount.unit, index, after = PERCENT, index + 1, later
        elif is_joint and after.glued and later.is_qualifier:
            return index + 1  # "a 10-seat plan"
        elif not (later.key in units and (after.key == "metric" or is_joint)):
            break
        token.end = after.end
        index += 1
    return index
