"""Decides, within one sentence and one dimension, which labels go with which values.

Labels may come before their values or after them. Neighbours are joined in the order of how little stands between
them, and a phrase is always some labels and then some values, or the reverse.
"""

from dataclasses import dataclass
from itertools import pairwise

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, QUALIFIER, Token, TokenKind, at

TIGHT, ADJACENT, WORDS, DASH, AND, COMMA, CONTRAST, SEMICOLON = range(8)
MAX_LISTED = 12
_NEW_SUBJECT = words.COMPARISONS | {"while", "whereas", "but", ";", "against"}
_LIST_WORDS = words.COORDINATORS | words.HEDGES
_FIELD_WORDS = words.FIRST | words.LAST | words.BINDERS | {"year", "from", "first", "last"}
_BRACKETS = frozenset("()[]{}")
_STRENGTHS = {
    **dict.fromkeys([*words.DASHES, "/", "|", words.CELL], DASH),
    **dict.fromkeys([*words.ARROWS, "and", "or", "to", "&", "·", "•"], AND),
    **dict.fromkeys(words.CONTRASTS, CONTRAST),
    ",": COMMA,
    ";": SEMICOLON,
}


@dataclass(slots=True)
class Pairing:
    labels: tuple[Token, ...]
    own: bool = False  # it stands next to its label, rather than sharing a neighbour's
    tight: bool = False


@dataclass(slots=True, eq=False)
class _TokenRun:
    """Labels in a list, or values in a list, by their places in the sentence."""

    places: list[int]
    is_label: bool
    partner: "_TokenRun | None" = None
    strength: int | None = None  # of the link to the partner, if they are neighbours


def pair(sentence: list[Token], dimension: str, slots: set[Token]) -> dict[Token, Pairing]:
    places = _places(sentence, dimension, slots)
    runs = _runs(sentence, places, slots)
    if not any(run.is_label for run in runs):
        return {}
    links = [_strength(sentence, a.places[-1], b.places[0]) for a, b in pairwise(runs)]
    _join_neighbours(sentence, runs, links)
    _share(runs, links, dimension)
    return {
        sentence[place]: Pairing(
            tuple(sentence[label] for label in run.partner.places), run.strength is not None, run.strength == TIGHT
        )
        for run in runs
        if run.partner and not run.is_label
        for place in run.places
    }


def by_grammar(sentence: list[Token], entities: dict[Token, Pairing], may_lead: bool) -> dict[Token, Pairing]:
    """Finds the entities of values that stand before their subject ("At 2.9, Peru ...") or after a "they"."""
    found: dict[Token, Pairing] = {}
    leading: list[Token] = []
    named: list[Token] = []
    plural = has_turned = False
    for place, token in enumerate(sentence):
        if token.dimension == ENTITY:
            if may_lead and not named and not has_turned:
                found |= dict.fromkeys(leading, Pairing((token,)))
            named.append(token)
            plural = False
        elif token.is_slot and plural:
            found[token] = Pairing(tuple(named[-MAX_LISTED:]))
        elif token.is_slot and token in entities and at(sentence, place - 1).key == ":":
            leading.clear()
        elif token.is_slot and token not in entities:
            leading.append(token)
            has_turned = False
        elif token.key in ("they", "their") and len(named) > 1:
            plural = True
        elif token.key == "and":
            has_turned = True
        elif token.key in words.PRONOUNS:
            # In "Although it emitted 2.9, Peru ..." the pronoun looks ahead.
            may_lead = may_lead and at(sentence, place - 1).key in ("when", "although", "though", "after", "while")
        elif leading and token.key in _NEW_SUBJECT:
            may_lead = False
    return found


def versus(sentence: list[Token]) -> dict[Token, Pairing]:
    """Finds the entities of the brackets in "Peru leads Chile (3.1 vs 2.9)"."""
    groups = [token for token in sentence if token.is_slot]
    named = tuple(token for token in sentence if token.dimension == ENTITY)
    if len(groups) != 1 or len(named) != 2 or named[1].start > groups[0].start:
        return {}
    is_pair = any(token.key in ("vs", "versus") for token in groups[0].inner or ())
    return {groups[0]: Pairing(named)} if is_pair else {}


def _places(sentence: list[Token], dimension: str, slots: set[Token]) -> list[int]:
    """Returns the places of the slots, and of the labels that are more than a passing mention."""
    places: list[int] = []
    waiting: int | None = None  # a declared entity that has had no value yet
    served = False  # the last slot was the first of a declared entity
    for place, token in enumerate(sentence):
        if token in slots:
            places.append(place)
            served, waiting = waiting is not None, None
        elif token.kind == TokenKind.LABEL and token.dimension == dimension and not _is_compared(sentence, place):
            if dimension == ENTITY and token.is_stranger:
                following = at(sentence, place + 1)
                if following.dimension == ENTITY and not following.is_stranger and following.space == " ":
                    continue  # "Chose IC 2043"
                if waiting is not None and not _is_rival(sentence, places[-1], place):
                    continue
                waiting = None
                trails = served and sentence[places[-1]] in slots and _strength(sentence, places[-1], place) < DASH
                opens_item = sentence[place - 1].key == ")" or _leads_to_value(sentence, place)
                if trails and (token.postfix or not opens_item):
                    continue  # "Peru: 2.9 (OWID)"
            elif dimension == ENTITY:
                waiting = None if places and _strength(sentence, places[-1], place) == TIGHT else place
            places.append(place)
    return places


def _is_rival(sentence: list[Token], entity: int, stranger: int) -> bool:
    """Whether an unknown name is a rival: in "Peru and Brazil" or "Peru is next, but Brazil", not "Peru (PER)"."""
    if stranger - entity > 40:
        return True
    if _is_list(sentence, entity, stranger):
        is_joined = sentence[stranger - 1].key in ("and", "&", "/", "vs", "or")
        return is_joined or at(sentence, stranger + 1).key in (",", "and", "]", words.CELL)
    return sentence[stranger - 1].key in (*words.CONTRASTS, ";", "and")


def _leads_to_value(sentence: list[Token], place: int) -> bool:
    for token in sentence[place + 1 : place + 5]:
        if token.is_slot:
            return True
        if token.kind != TokenKind.LABEL and token.key not in ("'s", "at", "with", ":", "=", *words.HEDGES):
            break
    return False


def _is_key(sentence: list[Token], place: int) -> bool:
    """Whether a qualifier introduces what follows it, as in "memory is 58" and not in "58 memory in use"."""
    after = at(sentence, place + 1)
    return after.is_slot or after.key in words.FILLERS or after.key in words.DASHES or after.key in words.ARROWS


def _is_compared(sentence: list[Token], place: int) -> bool:
    """Whether a label is only something to compare with: "more than Chile", "up 3% from 2007"."""
    link = place - 2 if at(sentence, place - 1).key in ("of", "in", "to", "with", "the") else place - 1
    word, before = at(sentence, link), at(sentence, link - 1)
    if at(sentence, place + 2).key in ("when", "which", "whose", "where"):
        return False  # a clause about it follows
    after, compares = at(sentence, place + 1), word.key in words.COMPARISONS
    if word.key in ("from", "on", "over", "vs") and sentence[place].dimension in TIMES:
        moved = (before.kind == TokenKind.VALUE or before.key in words.MOVES) and after.kind != TokenKind.WORD
        compares = (moved or before.key in words.CHANGES) and after.key not in ("to", *words.DASHES, *words.ARROWS)
    return compares and not _leads_to_value(sentence, place)


def _strength(sentence: list[Token], left: int, right: int) -> int:
    """Rates how much stands between two places."""
    between, last = sentence[left + 1 : right], sentence[right]
    is_noun = not between and last.is_qualifier and not _is_key(sentence, right)
    if sentence[left].is_slot and (last.postfix or is_noun):  # "2.9 (2012)" or "43 issues,"
        return TIGHT
    amount = sentence[left].amount
    if amount and amount.unit and last.is_qualifier and len(between) < 6 and not _is_key(sentence, right):
        inside = between[1:] if at(between, 0).key == "of" else between  # "a 4 kg steel frame", "2 GB of spare memory"
        if all((t.kind == TokenKind.WORD and t.key not in words.COMMON) or (t.key == "-" and t.glued) for t in inside):
            return TIGHT
    strength = max((_STRENGTHS.get(t.key, WORDS if t.kind == TokenKind.WORD else ADJACENT) for t in between), default=1)
    if strength == COMMA and any(token.key == "and" for token in between):
        return CONTRAST
    if strength == WORDS and sentence[left].is_slot and last.is_slot and between[-1].key == ":":
        return CONTRAST  # a total, and then its parts
    if strength > WORDS or not between:
        return strength
    if sentence[left].is_slot and not last.is_slot:
        link = next((t for t in reversed(between) if t.key != "the" and t.dimension in ("", ENTITY)), between[-1])
        is_key = at(sentence, right + 1).key in words.BINDERS or (
            last.dimension == ENTITY
            and len(between) > 1
            and between[-1].key != "the"
            and _leads_to_value(sentence, right)
        )
        return TIGHT if link.key in words.POSTFIX_LINKS and not is_key else strength
    return TIGHT if last.is_slot and not sentence[left].is_slot and between[-1].key in words.BINDERS else strength


def _is_list(sentence: list[Token], left: int, right: int) -> bool:
    between = sentence[left + 1 : right]
    rest = {token.key for token in between if token.key not in _LIST_WORDS and not token.dimension}
    if sentence[left].dimension not in TIMES:
        return not rest and not (len(between) > 1 and between[0].key == ";")
    if at(sentence, left - 1).key in _BRACKETS and any(token.key in ("-", "−") for token in between):
        rest -= {*_BRACKETS, "−", at(sentence, left - 2).key}  # "f(2012) - f(2007)"
    return rest <= _FIELD_WORDS


def _runs(sentence: list[Token], places: list[int], slots: set[Token]) -> list[_TokenRun]:
    """Groups labels into lists wherever it can, and values only beside a list of labels of the same length."""
    lists: list[_TokenRun] = []
    for place in places:
        is_label = sentence[place] not in slots
        if lists and lists[-1].is_label == is_label and _is_list(sentence, lists[-1].places[-1], place):
            lists[-1].places.append(place)
        else:
            lists.append(_TokenRun([place], is_label))
    runs: list[_TokenRun] = []
    for index, run in enumerate(lists):
        others = [other for other in lists[max(index - 1, 0) : index + 2] if other.is_label != run.is_label]
        matched = any(len(other.places) == len(run.places) for other in others)
        if matched or run.is_label:
            runs.append(run)
        else:
            runs.extend(_TokenRun([place], run.is_label) for place in run.places)
    return runs


def _join_neighbours(sentence: list[Token], runs: list[_TokenRun], links: list[int]) -> None:
    labels_first = runs[0].is_label or not runs[-1].is_label

    def rank(index: int) -> tuple[bool, int, bool]:
        left, right = runs[index], runs[index + 1]
        is_reversed = left.is_label != labels_first and links[index] != TIGHT
        is_stranger = sentence[left.places[0]].is_stranger and left.places[0] == 0  # it may be any word with a capital
        return len(left.places) != len(right.places), links[index] + COMMA * is_reversed, is_stranger

    for index in sorted(range(len(links)), key=rank):
        left, right = runs[index], runs[index + 1]
        if left.is_label == right.is_label or left.partner or right.partner:
            continue
        if right.is_label and links[index] >= AND and at(sentence, right.places[-1] + 1).kind == TokenKind.WORD:
            continue  # the label opens a clause of its own
        if right.is_label and links[index] != TIGHT and at(sentence, right.places[-1] + 1).key in words.BINDERS:
            continue  # the label is the key of what follows
        if right.is_label and labels_first and runs[0].is_label and links[index] >= DASH:
            continue
        left.partner, right.partner = right, left
        left.strength = right.strength = links[index]


def _share(runs: list[_TokenRun], links: list[int], dimension: str) -> None:
    """Gives the values left over the labels of the phrase that they extend."""
    trailing = dimension == ENTITY and not runs[-1].is_label
    for index in range(1, len(runs)):
        run, left = runs[index], runs[index - 1]
        if run.is_label or run.partner:
            continue
        if not left.is_label and left.partner and left.partner.places[0] < left.places[0]:
            ahead = runs[index + 1] if index + 1 < len(runs) else None
            closer_ahead = ahead and not ahead.is_label and ahead.partner and links[index] < links[index - 1]
            if not (closer_ahead and links[index - 1] == SEMICOLON):
                run.partner = left.partner
        elif left.is_label and (trailing or not left.partner) and links[index - 1] < SEMICOLON:
            run.partner = left
    # A qualifier after a value is the one before's too in "3 or 4 seats", and not in "$29, 4 seats".
    across = (DASH, AND) if dimension.startswith(QUALIFIER) else range(CONTRAST)
    for index in range(len(runs) - 2, -1, -1):
        run, right = runs[index], runs[index + 1]
        extends = not right.is_label and right.partner and right.partner.places[0] > right.places[0]
        if not run.is_label and not run.partner and extends and links[index] in across:
            run.partner = right.partner
