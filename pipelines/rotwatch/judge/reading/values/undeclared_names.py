"""Finds the names that no fact has, so that their values are not credited to a neighbour."""

from itertools import pairwise

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import SCALES, UNITS
from rotwatch.judge.reading.values.outline import is_prose
from rotwatch.judge.reading.values.scope import without_strangers
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, Token, TokenKind, at

_DESCRIPTIONS = words.GENERIC | words.CHANGES | (words.FIRST | words.LAST) - words.NAME_MODIFIERS
_SUBJECTS = words.PRONOUNS | {"a", "an"}
_BEFORE_OWNERS = words.CONTRASTS | words.COMPARISONS | words.COPULAS | {"for", "by", "of", "from", ";", "as", ")"}
_CLAUSE_OPENERS = words.CONTRASTS | {"\n", ",", ";", ".", "and", "{", "|", words.CELL}


def mark_strangers(tokens: list[Token]) -> list[Token]:
    lower_case = {token.key for token in tokens if token.text.islower() and not token.glued}
    # What introduces a declared entity, as in "City: Lima", is a field's key wherever it stands.
    for index, token in enumerate(tokens):
        if token.key in words.BINDERS and at(tokens, index + 1).dimension == ENTITY:
            lower_case.add(at(tokens, index - 1).key)
    # What follows several declared entities, as in "Lima Rainfall | Quito Rainfall", is part of no name.
    followers = {(a.key, b.key) for a, b in pairwise(tokens) if a.dimension == ENTITY and b.space == " "}
    following_words = sorted(word for _, word in followers)
    lower_case.update(word for word, other in pairwise(following_words) if word == other)
    names = [_is_name(token, lower_case) for token in tokens]
    for index, (token, following) in enumerate(pairwise(tokens)):
        if token.text.isdecimal() and not following.space:
            names[index + 1] = False  # the tail of a code such as 1Z999
        if names[index] and at(tokens, index - 1).key in ("\n", "."):
            names[index] = not _is_ordinary(token, following, at(tokens, index + 2))
        if token.key == ":" and at(tokens, index - 1).is_qualifier:
            given = range(index + 1, min(index + 3, len(tokens)))  # "owner: Ada Byron" gives a value
            for place in () if any(t.amount for t in tokens[index : index + 4]) else given:
                names[place] = False
        if names[index + 1]:
            is_noun = token.kind == TokenKind.WORD and not (names[index] or words.is_plain(token.key))
            if following.text.isupper() and (is_noun or token.key in ("a", "an", "'s")):
                names[index + 1] = False  # "an SLO" and "real GDP" are sorts of thing
            if is_noun and at(tokens, index + 2).dimension in TIMES:
                names[index + 1] = False  # some languages give every noun a capital
        if token.key in words.NAME_MODIFIERS and token.text.istitle() and following.space == " ":
            names[index] = token.kind == TokenKind.WORD and (names[index] or names[index + 1])
    declared = (i for i, token in enumerate(tokens) if token.dimension == ENTITY and token.text.islower())
    settings = {_setting(tokens, index) for index in declared} - {None}
    if settings:
        names = [name or (_is_unknown(tokens[i]) and _setting(tokens, i) in settings) for i, name in enumerate(names)]
    marked: list[Token] = []
    keys_are_lower_case = False
    for index, token in enumerate(tokens):
        if token.dimension == ENTITY:
            keys_are_lower_case = token.text.islower() and not _introduces_fields(tokens, index)
            if _is_inside_a_name(tokens, names, index):
                token.key = STRANGER + token.key
        elif names[index] or (keys_are_lower_case and _opens_clause(tokens, index)):
            token.kind, token.dimension, token.key = TokenKind.LABEL, ENTITY, STRANGER + token.key
        if token.is_stranger and marked and _joins(marked, token):
            continue
        marked.append(token)
    return marked


def _is_ordinary(word: Token, after: Token, later: Token) -> bool:
    """Whether a sentence's first word is no name, going by the next two: "Sadly, it", "Rising to", "Sales in Lima"."""
    if after.dimension == ENTITY:
        return words.is_plain(word.key) and word.key not in words.NAME_MODIFIERS
    if after.key in ("were", "are", "have", "there"):
        return word.key.endswith("s")
    if after.key in ("in", "for"):
        return later.text[:1].isupper()
    if after.key == ",":
        return later.key in words.PRONOUNS or later.key == "the"
    return after.key in ("to", "the", "a", "an", "by", "from", *words.HEDGES) and after.kind == TokenKind.WORD


def without_passing_names(sentence: list[Token]) -> list[Token]:
    """Makes plain words of the names in prose that are no subject or owner, as in "it runs on Linux with 8 cores"."""
    kept, has_subject = list(sentence), False
    for index, token in enumerate(sentence if is_prose(sentence) else ()):
        has_subject |= token.key in _SUBJECTS or (token.dimension == ENTITY and not token.is_stranger)
        if has_subject and token.is_stranger and token.dimension == ENTITY:
            before, after = at(sentence, index - 1 - (at(sentence, index - 1).key == "the")), at(sentence, index + 1)
            has_clause = after.key in ("'s", "who", ":") or (after.key, at(sentence, index + 2).key) == (",", "who")
            goes_on = after.is_slot or after.dimension or (after.text.islower() and after.key not in ("and", "or"))
            opens = before.key in (",", "and", "–", "—") or before.dimension in TIMES
            is_listed = before.key in (",", "and") and at(kept, index - 2).dimension == ENTITY
            if not (has_clause or before.key in _BEFORE_OWNERS or (opens and goes_on) or is_listed):
                kept[index] = without_strangers([token])[0]
    return kept


def _setting(tokens: list[Token], index: int) -> tuple[str, ...] | None:
    """Returns the marks around a name. A word that stands between the same marks as an entity is an entity too."""
    before = at(tokens, index - 1)
    if before.kind not in (TokenKind.MARK, TokenKind.NEWLINE):
        return None
    rest = (token for token in tokens[index + 1 : index + 9] if not _continues_name(token))
    after = next(rest, at(tokens, -1))
    field = at(tokens, index - 2).key if before.key in words.BINDERS else before.space
    return field, before.key, tokens[index].space, after.key if after.kind != TokenKind.VALUE else ""


def _continues_name(token: Token) -> bool:
    return token.glued and (token.kind in (TokenKind.WORD, TokenKind.LABEL) or token.key in ("-", "'"))


def _is_unknown(token: Token) -> bool:
    key = token.key
    known = (words.is_plain(key) if token.text.islower() else key in words.COMMON) or key in UNITS or key in SCALES
    return token.kind == TokenKind.WORD and key[:1].isalpha() and not known


def _is_name(token: Token, lower_case: set[str]) -> bool:
    if not token.text[:1].isupper() or token.kind != TokenKind.WORD:
        return False
    is_acronym = token.key == "us" and token.text.isupper()
    return is_acronym or (_is_unknown(token) and token.key not in lower_case and len(token.key) > 1)


def _opens_clause(tokens: list[Token], index: int) -> bool:
    before = at(tokens, index - 1)
    is_bullet = before.key == "-" and at(tokens, index - 2).kind == TokenKind.NEWLINE
    return (before.key in _CLAUSE_OPENERS or is_bullet) and _is_unknown(tokens[index])


def _introduces_fields(tokens: list[Token], index: int) -> bool:
    """Whether the name is followed by words of its own, as in "auth: retries 3, workers 8"."""
    after, later = at(tokens, index + 1), at(tokens, index + 2)
    is_field = at(tokens, index - 1).key in words.BINDERS
    return is_field or after.kind == TokenKind.NEWLINE or _is_unknown(later) or later.key in ("\n", "{")


def _is_inside_a_name(tokens: list[Token], names: list[bool], index: int) -> bool:
    """Whether a name is part of a longer one, as in South Sudan, Guinea-Bissau, Republic of Congo or auth-proxy."""
    token = tokens[index]
    for side in (-1, 1):
        near, far = at(tokens, index + side), at(tokens, index + 2 * side)
        space = token.space if side < 0 else near.space
        is_word = near.kind == TokenKind.WORD or near.is_stranger
        if space == " " and is_word and not any(map(str.isdigit, token.text + near.text)):  # not "Delta DL106"
            if (
                side > 0
                and near.text.istitle()
                and at(tokens, index - 1).key == "the"
                and near.key not in words.COMMON - words.CHANGES
            ):
                return True
            if names[index + side] or (side < 0 and near.key in words.NAME_MODIFIERS and _same_case(near, token)):
                return True
        is_hyphenated = near.key == "-" and near.glued and (token if side < 0 else far).glued
        if (space == "_" or is_hyphenated) and _extends_identifier(far if is_hyphenated else near):
            return True
    link = index - 2 if at(tokens, index - 1).key == "the" else index - 1
    if at(tokens, link).key != "of" or link == 0 or not names[link - 1]:
        return False
    # Any word may have a capital at the start of a sentence: "Altitude of Quito".
    return at(tokens, link - 2).kind in (TokenKind.WORD, TokenKind.LABEL)


def _same_case(word: Token, name: Token) -> bool:
    return word.text[0].isupper() == name.text[0].isupper()


def _extends_identifier(token: Token) -> bool:
    is_word = token.kind == TokenKind.WORD or (token.is_stranger and token.dimension == ENTITY)
    return is_word and token.key not in _DESCRIPTIONS and token.key not in UNITS


def _joins(marked: list[Token], token: Token) -> bool:
    """Adds a stranger's further words to its first, across particles as in "Côte d'Ivoire"."""
    place = len(marked) - 1
    while place > len(marked) - 3 and _is_particle(at(marked, place)):
        place -= 1
    first = at(marked, place)
    if not first.is_stranger or first.dimension != token.dimension or token.space not in ("", " ", "_"):
        return False
    del marked[place + 1 :]
    first.end = token.end
    first.key = (first.key + token.key)[:80]
    return True


def _is_particle(token: Token) -> bool:
    return token.glued if token.key in ("-", "'") else token.key in ("of", "the", "d", "de", "del", "la", "van")
