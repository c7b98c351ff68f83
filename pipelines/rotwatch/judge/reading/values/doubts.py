"""What in a summary's prose may be a fact's value, though the rules can't show it. All else is plainly absent."""

import re
from collections.abc import Iterator

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import PERCENT, Amount, is_in_unit
from rotwatch.judge.reading.values.facts import DeclaredFact, Role, Statement
from rotwatch.judge.reading.values.outline import is_prose, lines_of, sentences
from rotwatch.judge.reading.values.scope import LabelledValue
from rotwatch.judge.reading.values.strings import WORDS, shape
from rotwatch.judge.reading.values.times import TIMES, looks_like_a_year
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, Token, TokenKind, fold
from rotwatch.judge.reading.values.vocabulary import Vocabulary, name_key

ALIKE = 4  # numbers within this factor are of about one size
TELLING_DIGITS = 3  # a shorter number is too likely to equal a fact by chance
MAX_SIGNS = 8  # of one fact. Others may account for some, but hardly for all of so many


def is_alike(stated: float, value: float) -> bool:
    """Whether one number could be a slip for another: of about its size, or with its digits."""
    return value / ALIKE <= stated <= value * ALIKE or f"{stated:.1e}"[:3] == f"{value:.1e}"[:3]


def may_be(fact: DeclaredFact, labels: dict[str, str], reading: LabelledValue, amount: Amount) -> bool:
    """Whether a number that is said of a fact's entity may be its value. `labels` are the fact's."""
    named = {name for name in labels if labels[name] in reading.labels.get(name, ())}
    alike = any(is_alike(abs(amount.number) * scale, abs(float(fact.value))) for scale in (1, amount.scale))
    is_pointed_to = bool(named & reading.own) or is_in_unit(amount, fact.unit)
    is_equal = amount.number == fact.value and (len(reading.token.key) > 2 or not reading.own - {ENTITY})
    if reading.role is Role.ASIDE:
        return (alike and is_pointed_to) or (is_equal and len(reading.token.key) > 2)
    if is_pointed_to or is_equal:
        return True
    if reading.context.in_name or (reading.scope.remark and not named) or reading.qualified:
        return False
    if labels.keys() - named - set(TIMES):
        return alike and not (reading.context.counts or (amount.unit and fact.unit) or amount.unit == PERCENT)
    return alike or not reading.context.counts


def under_other_names(readings: list[LabelledValue], vocabulary: Vocabulary) -> Iterator[Statement]:
    """Finds a fact's exact value under an undeclared name, such as the Czech Republic for Czechia.

    It is another name or a mix-up, and rules can't tell which. It is a mix-up if the fact's own name has a value too.
    """
    has_a_value = {key for reading in readings for key in reading.labels.get(ENTITY, ())}
    unnamed: dict[float | str, list[DeclaredFact]] = {}
    for fact in vocabulary.facts:
        if name_key(fact.entity) not in has_a_value:
            unnamed.setdefault(fact.value, []).append(fact)
    for reading in readings if unnamed else ():
        token, owners = reading.token, reading.labels.get(ENTITY, ())
        if not (token.amount and owners and all(key.startswith(STRANGER) for key in owners)):
            continue
        is_telling = len(re.sub(r"\D", "", token.text).strip("0")) >= TELLING_DIGITS
        for fact in unnamed.get(token.amount.number, ())[:MAX_SIGNS] if is_telling else ():
            labels = vocabulary.labels[fact.fact_id]
            fits = all(key in reading.labels.get(name, (key,)) for name, key in labels.items())
            if fits and not looks_like_a_year(fact.value):
                yield Statement(fact.fact_id, Role.DOUBTFUL, token.text, token.start, token.end, is_doubtful=True)


def unread(tokens: list[Token], vocabulary: Vocabulary, text: str) -> Iterator[Statement]:
    """Finds words that no rule reads as a value, but that may be one: another name for a name, a number spelt out."""
    named = {token.key for token in tokens if token.dimension == ENTITY}
    waiting: dict[str, list[DeclaredFact]] = {}
    short_names: dict[str, set[str]] = {}
    for fact in vocabulary.facts:
        entity = name_key(fact.entity)
        if entity not in named or isinstance(fact.value, str) or looks_like_a_year(fact.value) or _is_small(fact):
            waiting.setdefault(entity, []).append(fact)
        if entity not in named:  # it may go by its initials, or by some words of its name
            parts = [name_key(word) for word in fact.entity.split() if word[0].isupper()]
            is_divisible = len(parts) > 1 and words.NAME_MODIFIERS.isdisjoint(parts)  # Sudan is not South Sudan
            for short in (*(parts if is_divisible else ()), "".join(part[:1] for part in parts)):
                short_names.setdefault(short, set()).add(entity)
    signs = dict.fromkeys(vocabulary.labels, 0)
    topic: set[str] = set()
    for sentence in (sentence for line in lines_of(tokens) for sentence in sentences(line.tokens)):
        spoken_of = {t.key for t in sentence if t.dimension == ENTITY and not t.is_stranger}
        for name in (token.key.split(STRANGER)[1:] for token in sentence if token.is_stranger):
            spoken_of |= set.intersection(*(short_names.get(part, set()) for part in name))
        topic = spoken_of or topic & named
        candidates = [fact for entity in sorted(topic) for fact in waiting.get(entity, ())]
        for fact in candidates if candidates and is_prose(sentence) else ():
            for token in sentence if signs[fact.fact_id] < MAX_SIGNS else ():
                place = (text[token.start : token.end], token.start, token.end)
                if token.kind == TokenKind.LABEL and fact.value == token.text:  # one fact's value is another's entity
                    yield Statement(fact.fact_id, Role.POSSIBLE, *place)
                elif _is_of_its_sort(token, fact, name_key(fact.entity) in named):
                    signs[fact.fact_id] += 1
                    yield Statement(fact.fact_id, Role.DOUBTFUL, *place, is_doubtful=True)


def _is_small(fact: DeclaredFact) -> bool:
    """Whether prose would spell it out."""
    return fact.value in range(100)


def _is_of_its_sort(token: Token, fact: DeclaredFact, is_named: bool) -> bool:
    if not isinstance(fact.value, str):
        if token.key in words.SPELT_NUMBERS and _is_small(fact):  # "one" and "two" mostly count other things
            return (spelt := words.SPELT_NUMBERS[token.key]) > 2 and is_alike(spelt, fact.value)
        both_years = token.amount is not None and all(map(looks_like_a_year, (token.amount.number, fact.value)))
        return token.amount is not None and (not is_named or both_years)
    if token.key[:1].isdigit():
        return any(map(str.isdigit, fact.value))
    is_rival = token.kind == TokenKind.VALUE and token.text[0].isupper()
    if not (token.kind == TokenKind.WORD or token.is_stranger or is_rival) or token.key in words.COMMON:
        return False
    if len(token.text) > 3 and fold(token.text[:4]) in fold(fact.value):
        return True
    return shape(fact.value) == WORDS and (token.is_stranger or is_rival or not fact.value[:1].isupper())
