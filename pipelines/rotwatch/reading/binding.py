"""Walks a text's structure and gives each value its labels."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from rotwatch.reading import words
from rotwatch.reading.cues import Cues, mark_blanks, read_cues
from rotwatch.reading.facts import Role
from rotwatch.reading.outline import Line, lines_of, outline, sentences
from rotwatch.reading.pairing import Pairing, pair
from rotwatch.reading.scope import Labels, Reading, Scope, labels_in, titled
from rotwatch.reading.tables import Cell, Table, blocks
from rotwatch.reading.times import TIMES
from rotwatch.reading.tokens import ENTITY, STRANGER, Kind, Token, at

_TITLE_WORDS = 6  # a longer line without a colon is a sentence


class Binder:
    def __init__(self, unit_words: frozenset[str]) -> None:
        self.unit_words = unit_words
        self.readings: list[Reading] = []

    def text(self, tokens: list[Token], scope: Scope) -> None:
        self._siblings(outline(lines_of(tokens)), scope)

    def _siblings(self, lines: list[Line], outer: Scope) -> None:
        """A line with labels and no values titles the lines after it; a line with values only lends its labels."""
        records = _records(lines)
        titles: dict[frozenset[str], list[Token]] = {}
        scope, lent = outer, Labels()
        for block in blocks(lines):
            if isinstance(block, Table):
                self._table(block, scope)
                continue
            line = block
            if line.heading or (line.after_blank and not _opens_with_pronoun(line.tokens)):
                lent = {}
            here = (outer if line.heading else scope).under(records[line])
            if line.children and not line.heading:
                here = here.under(_fields(line.children))
            if line.bullet or line.indent:
                _demote_stranger(line, here)
            lent = {name: keys for name, keys in lent.items() if name == ENTITY or name not in here.labels}
            last = self._line(line.tokens, here.under(lent, carried=True))
            title = sentences(line.tokens)[-1]
            if line.has_values:
                self._siblings(line.children, here.under(last))
                lent = {name: keys for name, keys in last.items() if name == ENTITY or not line.bullet}
            elif _is_title(line):
                self._siblings(line.children, titled(here.under(labels_in(line.tokens)), title))
                if not line.children or _is_field(line) or not (line.heading or line.bullet):
                    scope, lent = _retitle(outer, titles, line), {}
            else:
                self._siblings(line.children, here.under(labels_in(line.tokens), carried=True))
                lent = last
                if ENTITY not in last and not line.bullet:
                    scope = scope.under(last)  # "All figures are for 2012."

    def _table(self, table: Table, scope: Scope) -> None:
        corner = [token for token in table.header[0] if not token.is_stranger]
        if not any(token.is_slot for row in table.rows for token in row[0]):
            scope = titled(scope, corner)
        across = any(map(_names_entity, table.header))
        header = [cell if across else _without_strangers(cell) for cell in table.header]
        # In these columns an unknown name is another entity; in others it is a remark, such as a continent.
        owners = {column for row in table.rows for column, cell in enumerate(row) if _names_entity(cell)}
        titles = {_keys_of(header, column) for column in owners} - {()}
        owners |= {column for column in range(len(header)) if _keys_of(header, column) in titles}
        above: dict[int, Cell] = {}
        for row in table.rows:
            names: dict[int, Cell] = {}
            for column, cell in enumerate(row):
                if not cell and column in above and len(names) == column:
                    names[column] = above[column]  # left empty to say "as above"
                elif cell and not any(token.kind in (Kind.VALUE, Kind.GROUP) for token in cell):
                    is_remark = across or (owners and column not in owners)
                    names[column] = _without_strangers(cell) if is_remark else cell
            above = names
            self._row(row, names, header, scope)

    def _row(self, row: list[Cell], names: dict[int, Cell], header: list[Cell], scope: Scope) -> None:
        first = min(names, default=None)
        if first is not None and first < 2:
            scope = titled(scope, names[first], is_column=not labels_in(names[first]).get(ENTITY))
        second = names.get(1, []) if first == 0 else []
        if second and not labels_in(second) and len(second) < 5:
            scope = titled(scope, second, is_column=True)
        # Where a row holds several records side by side, each label holds until the next of its sort.
        for cell in reversed(names.values()):
            scope = scope.under(labels_in(cell))
        for column, cell in enumerate(row):
            if column in names:
                scope = scope.under(labels_in(cell))
            elif cell:
                title = header[column] if column < len(header) else []
                inner = titled(scope, title, is_column=True)
                is_note = any(token.key in ("note", "notes", "comment", "comments", "source") for token in title)
                self._line(cell, replace(inner, aside=True) if is_note or column >= len(header) else inner)

    def _line(self, tokens: list[Token], scope: Scope) -> Labels:
        """Reads a line's sentences, and returns the labels that the next sentence would inherit."""
        lent = Labels()
        for sentence in sentences(tokens):
            inner = scope.under(lent, carried=True)
            found = self._sentence(sentence, inner)
            if not any(token.kind is Kind.VALUE for token in sentence) and len(sentence) <= _TITLE_WORDS:
                scope = scope.under(found)
                lent = {name: keys for name, keys in lent.items() if name not in found}
            else:
                lent |= found
        return lent or labels_in(tokens)

    def _sentence(self, sentence: list[Token], scope: Scope) -> Labels:
        mark_blanks(sentence)
        cues = {t: read_cues(sentence, i, self.unit_words) for i, t in enumerate(sentence) if t.is_slot}
        mentioned = labels_in(sentence)
        if not any(token.kind is not Kind.BLANK for token in cues):
            return mentioned
        remarks = _remarks(sentence, cues)
        main = {token for token, cue in cues.items() if not cue.aside and token not in remarks}
        pairs = {dimension: pair(sentence, dimension, main) for dimension in mentioned}
        if len(main) + len(remarks) < len(cues):
            for dimension in mentioned:
                others = pair(sentence, dimension, set(cues) - remarks).items()
                pairs[dimension] |= {token: pairing for token, pairing in others if token not in main}
        pronoun = any(token.key in words.PRONOUNS for token in sentence)
        previous: Reading | None = None
        subject: Labels = {}
        for token, cue in cues.items():
            if token in remarks and previous:
                inner = replace(previous.scope, labels=previous.labels, remark=True, aside=previous.cues.aside)
                self.text(token.inner or [], inner)
                continue
            own = {name: found[token] for name, found in pairs.items() if token in found}
            reading = self._reading(token, cue, own, scope, previous, pronoun)
            if token.kind is Kind.GROUP:
                self._group(reading)
            else:
                self.readings.append(reading)
            if ENTITY in own and not subject:
                subject = {ENTITY: reading.labels[ENTITY]}
            if not cue.aside:
                previous = reading
        return {name: keys for name, keys in mentioned.items() if name != ENTITY} | subject

    def _group(self, reading: Reading) -> None:
        cue, scope = reading.cues, reading.scope
        inner = replace(
            scope,
            labels=reading.labels,
            computed=scope.computed or cue.computed,
            measure=cue.measure or scope.measure,
            order=scope.order if cue.order is None else cue.order,
        )
        self.text(reading.token.inner or [], inner)

    def _reading(
        self, token: Token, cue: Cues, own: dict[str, Pairing], scope: Scope, previous: Reading | None, pronoun: bool
    ) -> Reading:
        outer = scope.labels
        labels = {name: _keys(pairing) for name, pairing in own.items()}
        if previous:
            # What one entity's value was given holds for the next entity's: "Peru 2.9 in 2012 and Chile 3.1".
            shared = {name: keys for name, keys in previous.labels.items() if name not in labels}
            scope = scope.under({name: keys for name, keys in shared.items() if keys != outer.get(name)}, carried=True)
            scope = replace(scope, carried=scope.carried - {ENTITY})
            if not cue.measure and not labels.keys() - {ENTITY, *TIMES}:
                cue.measure = previous.cues.measure
        scope = scope.under(labels)
        labels, role = dict(scope.labels), Role.FIRM
        earlier = previous or (self.readings[-1] if self.readings else None)
        repeats = earlier is not None and earlier.labels == labels and not cue.restated
        for time in TIMES:
            if len(labels.get(time, ())) != 1 or (time in own and own[time].tight):
                continue
            is_own = time in own and own[time].own
            borrowed = time in scope.carried or cue.target or cue.order is not None or scope.remark
            if cue.origin or (repeats and borrowed and not is_own):
                role = Role.POSSIBLE
                if len(outer.get(time, ())) > 1:
                    labels[time] = outer[time]
                else:
                    del labels[time]
        dated = any(len(own[name].labels) == 1 and own[name].own for name in own if name != ENTITY)
        if ENTITY in scope.carried and not (pronoun or dated or cue.origin or cue.target):
            role = Role.POSSIBLE
        if scope.remark and not own and not cue.restated:
            role = Role.POSSIBLE
        if cue.operand and not dated:
            role = Role.POSSIBLE
        cue.computed = (cue.computed or scope.computed) and not (dated or cue.origin or cue.target)
        if cue.aside or scope.aside:
            role = Role.ASIDE
        is_near = own[ENTITY].own if ENTITY in own else ENTITY not in scope.carried and not previous
        return Reading(token, labels, role, cue, scope, tight=cue.direct and is_near)


def _keys(pairing: Pairing) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.key for label in pairing.labels))


def _remarks(sentence: list[Token], cues: dict[Token, Cues]) -> set[Token]:
    """Brackets that comment on the value before them: "3.1 in 2012 (up 0.2)"."""
    remarks, open_to_remarks = set(), False
    for index, token in enumerate(sentence):
        if token.kind is Kind.GROUP and token.key != "{" and open_to_remarks:
            before = sentence[index - 1]
            if before.kind is not Kind.LABEL or before.postfix or at(sentence, index - 2).key in ("in", "by", "for"):
                remarks.add(token)
        elif token.kind is Kind.VALUE:
            open_to_remarks = not cues[token].aside
        elif token.key in (",", ";", "and", ":", "|", words.CELL, "to", *words.ARROWS):
            open_to_remarks = False
    return remarks


def _names_entity(cell: Cell) -> bool:
    return any(token.dimension == ENTITY and not token.is_stranger for token in cell)


def _keys_of(header: list[Cell], column: int) -> tuple[str, ...]:
    return tuple(token.key for token in header[column]) if column < len(header) else ()


def _without_strangers(cell: Cell) -> Cell:
    """Where a table has its entities elsewhere, an unknown name is that of a measure."""
    return [_as_word(token) if token.is_stranger and token.dimension == ENTITY else token for token in cell]


def _as_word(token: Token) -> Token:
    return replace(token, kind=Kind.WORD, dimension="", key=token.key.replace(STRANGER, ""))


def _demote_stranger(line: Line, scope: Scope) -> None:
    """In a list under one declared entity, "Tickets: 3" names a measure and not another entity."""
    entities = scope.labels.get(ENTITY, ())
    is_owned = len(entities) == 1 and not entities[0].startswith(STRANGER) and ENTITY not in scope.carried
    if is_owned and line.has_values and any(token.key in words.BINDERS for token in line.tokens[:5]):
        line.tokens[:1] = _without_strangers(line.tokens[:1])


def _opens_with_pronoun(tokens: list[Token]) -> bool:
    return any(token.key in words.PRONOUNS for token in tokens[:6])


def _is_title(line: Line) -> bool:
    if line.heading or line.tokens[-1].key == ":" or (line.children and line.tokens[-1].key != "."):
        return True
    if any(token.kind is Kind.BLANK for token in line.tokens):
        return False
    is_short = sum(token.kind is Kind.WORD for token in line.tokens) <= _TITLE_WORDS and line.tokens[-1].key != "."
    return is_short and (not line.bullet or _is_field(line) or len(line.tokens) == 1)


def _retitle(outer: Scope, titles: dict[frozenset[str], list[Token]], line: Line) -> Scope:
    """The scope after a title line, which ends the last title of its own sort and any plain one."""
    title = sentences(line.tokens)[-1]
    declared = any(token.dimension and not token.is_stranger for token in title)
    sort = frozenset(labels_in(title))
    if _is_field(line) and not declared and title[0].key not in ("country", "name", "entity", "region"):
        title, sort = _without_strangers(title), frozenset()
    for other in [other for other in titles if other == sort or ENTITY in other & sort]:
        del titles[other]
    titles[sort] = title
    for kept in titles.values():
        outer = titled(outer, kept)
    return outer


def _is_field(line: Line) -> bool:
    """Whether a line is one field of a record, such as "year: 2012"."""
    tokens = line.tokens
    if len(tokens) > 10 or line.has_values:
        return False
    return any(a.key in words.BINDERS and b.kind is Kind.LABEL for a, b in pairwise(tokens))


def _fields(lines: list[Line]) -> Labels:
    """The labels that a record's fields give once, and so give to all of it, in whatever order it is written."""
    fields = [labels_in([t for t in line.tokens if not t.is_stranger]) for line in lines if _is_field(line)]
    uses = Counter(dimension for labels in fields for dimension in labels)
    return {name: keys for labels in fields for name, keys in labels.items() if uses[name] == len(keys) == 1}


def _records(lines: list[Line]) -> dict[Line, Labels]:
    runs: list[list[Line]] = []
    for line in lines:
        if line.after_blank or (line.children and line.bullet) or not runs or (runs[-1][-1].children and line.bullet):
            runs.append([])
        runs[-1].append(line)
    found: dict[Line, Labels] = {}
    for run in runs:
        found |= dict.fromkeys(run, _fields(run) if len(run) <= 8 else {})
    return found
