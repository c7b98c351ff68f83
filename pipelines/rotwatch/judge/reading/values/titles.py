"""Lines without values that label other lines: titles, and the fields of a record."""

from collections import Counter
from itertools import pairwise

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values.outline import Line, sentences
from rotwatch.judge.reading.values.scope import Labels, LabelScope, labels_in, titled, without_strangers
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, Token, TokenKind

TITLE_WORDS = 6  # a longer line without a colon is a sentence


def demote_stranger(line: Line, scope: LabelScope) -> None:
    """Takes an unknown name for a measure, as "Tickets: 3" is in a list under one declared entity."""
    entities = scope.labels.get(ENTITY, ())
    is_owned = len(entities) == 1 and not entities[0].startswith(STRANGER) and ENTITY not in scope.carried
    if (
        is_owned
        and line.has_values
        and (not line.bullet or any(token.key in words.BINDERS for token in line.tokens[:5]))
    ):
        line.tokens[:1] = without_strangers(line.tokens[:1])


def is_title(line: Line) -> bool:
    if line.heading or line.tokens[-1].key == ":" or (line.children and line.tokens[-1].key != "."):
        return True
    if any(token.kind == TokenKind.BLANK for token in line.tokens):
        return False
    is_short = sum(token.kind == TokenKind.WORD for token in line.tokens) <= TITLE_WORDS and line.tokens[-1].key != "."
    return is_short and (not line.bullet or is_field(line) or len(line.tokens) == 1)


def retitle(outer: LabelScope, titles: dict[frozenset[str], list[Token]], line: Line) -> LabelScope:
    """Returns the scope after a title line, which ends the last title of its own sort and any plain one."""
    title = sentences(line.tokens)[-1]
    declared = any(token.dimension and not token.is_stranger for token in title)
    sort = frozenset(labels_in(title))
    if (
        is_field(line)
        and not declared
        and not any(ENTITY in sort and kept[0].key == title[0].key for sort, kept in titles.items())
    ):
        title, sort = without_strangers(title), frozenset()
    for other in [other for other in titles if other == sort or ENTITY in other & sort]:
        del titles[other]
    titles[sort] = title
    for kept in titles.values():
        outer = titled(outer, kept)
    return outer


def is_field(line: Line) -> bool:
    """Whether a line is one field of a record, such as "year: 2012"."""
    tokens = line.tokens
    if len(tokens) > 10 or line.has_values:
        return False
    return any(a.key in words.BINDERS and b.kind == TokenKind.LABEL for a, b in pairwise(tokens))


def field_labels(lines: list[Line]) -> Labels:
    """Returns the labels that a record's fields give once, and so give to all of it, in whatever order."""
    fields = [labels_in([t for t in line.tokens if not t.is_stranger]) for line in lines if is_field(line)]
    uses = Counter(dimension for labels in fields for dimension in labels)
    return {name: keys for labels in fields for name, keys in labels.items() if uses[name] == len(keys) == 1}


def record_labels(lines: list[Line]) -> dict[Line, Labels]:
    runs: list[list[Line]] = []
    for line in lines:
        if line.after_blank or (line.children and line.bullet) or not runs or (runs[-1][-1].children and line.bullet):
            runs.append([])
        runs[-1].append(line)
    found: dict[Line, Labels] = {}
    for run in runs:
        found |= dict.fromkeys(run, field_labels(run) if len(run) <= 8 else {})
    return found
