"""What the words around a value say of it: that it is a change or a count, where it comes in time, what it measures."""

from dataclasses import dataclass
from itertools import pairwise, takewhile

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import SCALES, UNITS
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, Token, TokenKind, at

REACH = 14  # tokens; a cue further from its value than this is not looked for
_LINKS = words.ARROWS | {"to"}
_OPERATORS = frozenset(["-", "−", "–", "+", "/", "÷", "×", "minus"])
_CLAUSE_ENDS = frozenset([",", ";", "|", words.CELL, "while", "whereas", "but"])
_PLAIN_LINKS = (
    words.FILLERS
    | words.GENERIC
    | {"in", "on", "at", "has", "had", "named", "called", "located", "lives", "runs", "id"}
)
_AFTER_NOUNS = words.COPULAS | {"of"}
_POSSESSIVES = frozenset(["its", "their", "his", "her", "'s"])
_COMPARING = frozenset(["than", "above", "below", "short"])
_NOT_COUNTED = words.COMMON - words.COUNTED - {"units"}
_LIMITS = frozenset(["limit", "cap", "ceiling", "threshold", "maximum", "minimum", "quota"])
_NARROWLY = frozenset(["just", "slightly", "little"])
_PAST = frozenset(["previous", "previously", "formerly", "originally", "yesterday", "default"])
_ORIGINS = frozenset(["from", "previously", "formerly", "vs", "versus", "against"])


@dataclass(slots=True)
class ValueContext:
    aside: bool = False  # surely a change, a count or a rank
    computed: bool = False  # its clause speaks of changes or averages, so it is one unless it has a time of its own
    operand: bool = False
    origin: bool = False  # "from 2.9"
    target: bool = False  # "to 3.1"
    order: int | None = None  # "start" is 0 and "end" is -1
    hedged: bool = False
    negative: bool = False  # "a loss of 3" may stand for -3
    restated: bool = False
    direct: bool = False  # only a colon or a verb such as "is" stands between it and its labels
    keyed: bool = False  # its label says what it is: "coverage was 78%" or "8% churn", and not "80% of rain"
    in_name: bool = False  # "Node 20", unless it is Node's value
    supposed: bool = False  # part of a goal, a plan or an example
    former: bool = False  # "previously 3", "last year it was 3"
    in_passing: bool = False  # its clause does not say that anything is this value: "retry it in region 2"
    measure: str = ""
    is_subject: bool = False  # its measure is what it is said to be: "its area was 4", "an area of 4"
    counts: bool = False  # its measure is the noun after it: "4 tickets"


def mark_blanks(sentence: list[Token]) -> None:
    """Marks what stands in the place of a value, so that it takes that value's labels."""
    for index, token in enumerate(sentence):
        before, after = at(sentence, index - 1), at(sentence, index + 1)
        if token.kind == TokenKind.WORD and token.key in words.MISSING:
            is_blank = (after.kind != TokenKind.VALUE and after.key not in (".", "only", "change")) or token.key != "no"
            if is_blank and before.kind != TokenKind.BLANK and after.key not in ("only", "surprisingly"):
                token.kind = TokenKind.BLANK
        elif token.key in ("?", "—", "–", "-", "--", "...") and (before.key in words.BINDERS or not token.glued):
            opens = before.key in words.BINDERS or before.key in _LINKS or before.key in (",", "/")
            if (opens or token.key == "?") and (after.key in _LINKS or after.key in (",", "/", ";", "\n", "(")):
                token.kind = TokenKind.BLANK


def read_context(sentence: list[Token], index: int, unit_words: frozenset[str]) -> ValueContext:
    token = sentence[index]
    clause = _clause_before(sentence, index)
    keys = [word.key for word in clause if word.kind != TokenKind.LABEL]
    near = next((word for word in clause if word.key not in words.FILLERS), at(sentence, -1))
    near_key = near.key if near.kind != TokenKind.LABEL else ""
    after, later = at(sentence, index + 1), at(sentence, index + 2)
    leads_on = after.key in _LINKS and later.is_slot
    context = ValueContext(
        computed=not (words.CHANGES.isdisjoint(keys) and words.STATISTICS.isdisjoint(keys)),
        operand=_is_operand(sentence, index),
        origin=near_key in _ORIGINS or (leads_on and after.key != "to") or after.key in ("earlier", "previously"),
        target=near_key in _LINKS or near_key in ("reaching", "reached", "then", "later", "now"),
        order=0 if near_key == "from" else _order(keys),
        hedged=bool(keys) and keys[0] in words.HEDGES,
        negative=after.key in words.FALLS or not words.FALLS.isdisjoint(keys[:2] if near_key == "by" else [near_key]),
        restated=not words.RESTATEMENTS.isdisjoint(keys),
        direct=all(key in _PLAIN_LINKS or key in unit_words or not key.isalpha() for key in _up_to_label(clause)),
        in_name=token.text.isdecimal() and token.space == " " and at(sentence, index - 1).is_stranger,
        supposed=not words.SUPPOSITIONS.isdisjoint(keys) and {"was", "were"}.isdisjoint(keys),
        former=not _PAST.isdisjoint(keys) or ("last" in keys and _is_last_period(keys)),
        in_passing=words.COPULAS.isdisjoint(keys) and not _follows_label(clause),
    )
    context.measure, context.is_subject = _measure(clause, sentence[index + 1 : index + 4], unit_words)
    context.counts = context.measure == after.key and len(after.key) > 2
    is_bare = after.kind != TokenKind.WORD or (after.key in words.COMMON and after.key != "of")
    context.keyed = after.is_qualifier or (context.direct and is_bare and (not clause or _follows_label(clause)))
    has_time = later.dimension in TIMES and after.key in ("(", "in")
    introduced = bool(keys) and keys[0] == ":" and (leads_on or has_time or token.kind == TokenKind.GROUP)
    if context.operand and has_time:
        return context
    if near_key in words.CHANGES and not introduced and token.kind != TokenKind.GROUP:
        context.aside = True
    elif token.amount and token.kind == TokenKind.VALUE:
        is_signed = token.amount.signed and not has_time
        context.aside = is_signed or _is_bound(sentence, index) or _is_aside(sentence, index, near_key, unit_words)
    return context


def _is_last_period(keys: list[str]) -> bool:
    return any(first == "last" and second in ("year", "quarter", "month", "week") for second, first in pairwise(keys))


def _is_bound(sentence: list[Token], index: int) -> bool:
    """Whether a value is a limit, as in "under 500" or "the 500 cap". "Just under 500" is an estimate."""
    after = at(sentence, index + 1)
    if after.key in _LIMITS and after.kind == TokenKind.WORD and at(sentence, index + 2).key not in words.BINDERS:
        return True
    place = index - 1 - (at(sentence, index - 1).key in {"the", "a", "our", "your", "my", *_POSSESSIVES})
    return at(sentence, place).key in words.BOUNDS and at(sentence, place - 1).key not in _NARROWLY


def _follows_label(clause: list[Token]) -> bool:
    """Whether a label comes before a value with no other noun between them."""
    return next((token.kind == TokenKind.LABEL for token in clause if token.dimension or names_a_measure(token)), False)


def _up_to_label(clause: list[Token]) -> list[str]:
    return [token.key for token in takewhile(lambda token: token.kind != TokenKind.LABEL, clause)]


def _order(keys: list[str]) -> int | None:
    return next((0 if key in words.FIRST else -1 for key in keys[:4] if key in words.FIRST or key in words.LAST), None)


def _clause_before(sentence: list[Token], index: int) -> list[Token]:
    """Returns the tokens back to the clause's start or the value before, nearest first."""
    clause = []
    for token in reversed(sentence[max(index - REACH, 0) : index]):
        if token.kind in (TokenKind.VALUE, TokenKind.GROUP) or token.key in _CLAUSE_ENDS:
            break
        clause.append(token)
    return clause


def _is_aside(sentence: list[Token], index: int, near: str, unit_words: frozenset[str]) -> bool:
    token, before, after = sentence[index], at(sentence, index - 1), at(sentence, index + 1)
    if near in words.MOVES:
        return near.isalpha() or not (after.key == "(" and at(sentence, index + 2).dimension in TIMES)
    if (
        after.kind == TokenKind.WORD
        and after.key not in unit_words
        and at(sentence, index + 2).key not in words.BINDERS
    ):
        is_key = at(sentence, index + 2).kind == TokenKind.VALUE
        compares = after.key in words.COMPARATIVES and (after.key not in ("ahead", "behind") or not is_key)
        # "0.6 points below", "21 degrees warmer than"
        following = {at(sentence, index + 2).key, at(sentence, index + 3).key}
        compares |= after.key not in _NOT_COUNTED and not following.isdisjoint(_COMPARING)
        if compares or after.key in ("x", "times") or (after.key in words.CHANGES and not is_key):
            return True
    if before.key in ("=", "≈") and any(_is_operand(sentence, index - back) for back in range(2, 6)):
        return True
    if not token.text.isdecimal():
        return after.key == "×" or (
            token.key in words.SPELT_NUMBERS and after.kind == TokenKind.WORD and not _has_unit(token)
        )
    if near in words.ORDINALS and (near not in ("figure", "no") or len(token.text) < 2):
        return True
    if before.key in words.DASHES and before.glued and at(sentence, index - 3).key in words.ORDINALS:
        return True  # "lines 40-52"
    if (at(sentence, index - 2).key, before.key) == ("out", "of"):
        return True
    if before.key in ("of", "/") and at(sentence, index - 2).text.isdecimal():
        return at(sentence, index - 2).kind == TokenKind.VALUE and (before.key == "of" or before.glued)
    counted = after if after.key not in ("more", "other", "annual", "yearly") else at(sentence, index + 2)
    if counted.key == "of":
        whole = at(sentence, index + 2)
        return whole.kind == TokenKind.VALUE or whole.key == "the" or whole.key in words.PRONOUNS
    named = next((t for t in _clause_before(sentence, index) if t.key not in words.FILLERS), before)
    is_key = at(sentence, index + 2).key in words.BINDERS or (named.is_qualifier and counted.key != "out")
    return (
        counted.kind == TokenKind.WORD and counted.key in words.COUNTED and counted.key not in unit_words and not is_key
    )


def _has_unit(token: Token) -> bool:
    return bool(token.amount and token.amount.unit)


def _is_operand(sentence: list[Token], index: int) -> bool:
    """Whether a value is on the left of a sum such as "3.1 (2012) - 2.9 (2007) = 0.2"."""
    if at(sentence, index).kind not in (TokenKind.VALUE, TokenKind.GROUP):
        return False
    has_operator = at(sentence, index - 1).key in _OPERATORS
    for position in range(index + 1, min(index + REACH, len(sentence))):
        token = sentence[position]
        if token.key in ("=", "≈"):
            return has_operator and sentence[position - 1].key[-1:] not in ("", ",") and _ends_term(sentence, position)
        if token.key in _CLAUSE_ENDS:
            break
        has_operator = has_operator or token.key in _OPERATORS
    return False


def _ends_term(sentence: list[Token], equals: int) -> bool:
    return sentence[equals - 1].kind in (TokenKind.VALUE, TokenKind.GROUP) or sentence[equals - 1].key == ")"


def names_a_measure(token: Token, unit_words: frozenset[str] = frozenset(), is_noun: bool = False) -> bool:
    key = token.key
    is_unit = key in UNITS or key in SCALES or key in unit_words
    is_plain = key in words.COMMON if is_noun else words.is_plain(key)
    return token.kind == TokenKind.WORD and key[:1].isalpha() and len(key) > 1 and not is_unit and not is_plain


def _measure(clause: list[Token], following: list[Token], unit_words: frozenset[str]) -> tuple[str, bool]:
    """Returns the nearest word for what is measured, after the value or else before, and whether it is the subject."""
    if len(following) > 1 and following[0].key in ("of", "from", "per"):
        following = following[1:]
    is_key = len(following) > 1 and (following[1].key in words.BINDERS or following[1].is_slot)
    if following and not is_key and names_a_measure(following[0], unit_words):
        return following[0].key, False
    for place, token in enumerate(clause):
        is_noun = at(clause, place - 1).key in _AFTER_NOUNS or at(clause, place + 1).key in _POSSESSIVES
        is_noun = is_noun and at(clause, place + 1).key not in words.POSTFIX_LINKS
        if names_a_measure(token, unit_words, is_noun):
            return token.key, is_noun or (place == 0 and at(clause, 1).kind != TokenKind.LABEL)
        if token.dimension == ENTITY:
            break
    return "", False
