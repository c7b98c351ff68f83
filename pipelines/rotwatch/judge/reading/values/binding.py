"""Walks a text's structure and gives each value its labels."""

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values import titles
from rotwatch.judge.reading.values.cells import value_cells
from rotwatch.judge.reading.values.facts import Role
from rotwatch.judge.reading.values.outline import Line, is_prose, lines_of, outline, sentences
from rotwatch.judge.reading.values.pairing import Pairing, by_grammar, pair, versus
from rotwatch.judge.reading.values.scope import Labels, Reading, Scope, labels_in, titled
from rotwatch.judge.reading.values.tables import Table, blocks
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, QUALIFIER, Kind, Token, at
from rotwatch.judge.reading.values.undeclared_names import without_passing_names
from rotwatch.judge.reading.values.value_context import Cues, mark_blanks, read_cues

_ITEM_ENDS = words.ARROWS | {",", ";", "and", ":", "|", words.CELL, "to"}


class Binder:
    def __init__(self, unit_words: frozenset[str]) -> None:
        self.unit_words = unit_words
        self.readings: list[Reading] = []
        self.topic: tuple[str, ...] = ()

    def text(self, tokens: list[Token], scope: Scope) -> None:
        self._siblings(outline(lines_of(tokens)), scope)

    def _siblings(self, lines: list[Line], outer: Scope) -> None:
        """Reads sibling lines. One with labels and no values titles those after it; one with values lends labels."""
        records = titles.record_labels(lines)
        seen: dict[frozenset[str], list[Token]] = {}
        scope, lent = outer, Labels()
        for block in blocks(lines):
            if isinstance(block, Table):
                for cell, inner in value_cells(block, scope):
                    self._line(cell, inner)
                continue
            line = block
            if line.heading or (line.after_blank and not _opens_with_pronoun(line.tokens)):
                lent = {}
            here = (outer if line.heading else scope).under(records[line])
            if line.children and not line.heading:
                here = here.under(titles.field_labels(line.children))
            if line.bullet or line.indent:
                titles.demote_stranger(line, here)
            lent = {name: keys for name, keys in lent.items() if name == ENTITY or name not in here.labels}
            last = self._line(line.tokens, here.under(lent, carried=True))
            title = sentences(line.tokens)[-1]
            if line.has_values and title[-1].key != ":":
                self._siblings(line.children, here.under(last))
                lent = {name: keys for name, keys in last.items() if name == ENTITY or not line.bullet}
            elif titles.is_title(line):
                self._siblings(line.children, titled(here.under(labels_in(line.tokens)), title))
                if not line.children or titles.is_field(line) or not (line.heading or line.bullet):
                    scope, lent = titles.retitle(outer, seen, line), {}
            else:
                self._siblings(line.children, here.under(labels_in(line.tokens), carried=True))
                lent = last
                if ENTITY not in last and not line.bullet:
                    scope = scope.under(last)  # "All figures are for 2012."

    def _line(self, tokens: list[Token], scope: Scope) -> Labels:
        """Reads a line's sentences, and returns the labels that the next sentence would inherit."""
        lent = Labels()
        for sentence in sentences(tokens):
            inner = scope.under(lent, carried=True)
            if inner.sentence is None:
                inner = inner._replace(sentence=sentence[0].start, prose=is_prose(sentence))
            declared = tuple({t.key: None for t in sentence if t.dimension == ENTITY and not t.is_stranger})
            self.topic = declared or self.topic
            found = self._sentence(without_passing_names(sentence) if self.topic else sentence, inner)
            if not any(token.kind == Kind.VALUE for token in sentence) and len(sentence) <= titles.TITLE_WORDS:
                scope = scope.under(found)
                lent = {name: keys for name, keys in lent.items() if name not in found}
            else:
                lent |= found
        return lent or labels_in(tokens)

    def _sentence(self, sentence: list[Token], scope: Scope) -> Labels:
        mark_blanks(sentence)
        cues = {t: read_cues(sentence, i, self.unit_words) for i, t in enumerate(sentence) if t.is_slot}
        mentioned = labels_in(sentence)
        if not any(token.kind != Kind.BLANK for token in cues):
            return mentioned
        remarks = _remarks(sentence, cues)
        main = {token for token, cue in cues.items() if not cue.aside and token not in remarks}
        pairs = {dimension: pair(sentence, dimension, main) for dimension in mentioned}
        if len(main) + len(remarks) < len(cues):
            for dimension in mentioned:
                others = pair(sentence, dimension, set(cues) - remarks).items()
                pairs[dimension] |= {token: pairing for token, pairing in others if token not in main}
        if ENTITY in pairs:
            pairs[ENTITY] |= by_grammar(sentence, pairs[ENTITY], ENTITY in scope.carried or ENTITY not in scope.labels)
            pairs[ENTITY] |= versus(sentence)
        pronoun = any(token.key in words.PRONOUNS for token in sentence)
        previous: Reading | None = None
        subject: Labels = {}
        for token, cue in cues.items():
            if token in remarks and previous:
                inner = previous.scope._replace(labels=previous.labels, remark=True, aside=previous.cues.aside)
                self.text(token.inner or [], inner)
                continue
            own = {name: found[token] for name, found in pairs.items() if token in found}
            reading = self._reading(token, cue, own, scope, previous, pronoun)
            if token.kind == Kind.GROUP:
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
        inner = scope._replace(
            labels=reading.labels,
            computed=scope.computed or cue.computed,
            measure=cue.measure or scope.measure,
            order=scope.order if cue.order is None else cue.order,
        )
        self.text(reading.token.inner or [], inner)

    def _changes_unit(self, token: Token) -> bool:
        """Whether a value has a unit, and the value before has none that measures the same."""
        last = self.readings[-1].token.amount if self.readings and not self.readings[-1].cues.aside else None
        unit = token.amount.unit if token.amount else None
        return bool(last and unit and (not last.unit or last.unit.family != unit.family))

    def _reading(
        self, token: Token, cue: Cues, own: dict[str, Pairing], scope: Scope, previous: Reading | None, pronoun: bool
    ) -> Reading:
        outer = scope.labels
        labels = {name: _keys(pairing) for name, pairing in own.items()}
        nouns = [p.labels[0] for name, p in own.items() if p.tight and name.startswith(QUALIFIER)]
        if not cue.is_subject and any(noun.start > token.start for noun in nouns):
            cue.measure, cue.counts = "", False  # the qualifier after it says what it measures
        is_listed = any(len(pairing.labels) > 1 for pairing in own.values())  # "3 and 4 ms" share the unit
        has_own_measure = cue.counts or cue.is_subject or (self._changes_unit(token) and not is_listed)
        if previous:
            # What one entity's value was given holds for the next entity's: "Peru 2.9 in 2012 and Chile 3.1".
            shared = {name: keys for name, keys in previous.labels.items() if name not in labels}
            scope = scope.under({name: keys for name, keys in shared.items() if keys != outer.get(name)}, carried=True)
            if ENTITY not in previous.scope.carried:
                scope = scope._replace(carried=scope.carried - {ENTITY})
            if not cue.measure and not labels.keys() - {ENTITY, *TIMES}:
                cue.measure = previous.cues.measure
            cue.supposed |= previous.cues.supposed
            cue.in_passing |= previous.cues.in_passing and cue.measure == previous.cues.measure
        scope = scope.under(labels)
        labels, role = dict(scope.labels), Role.FIRM
        for name in scope.labels if has_own_measure else ():
            if name.startswith(QUALIFIER) and (not own[name].own if name in own else name in scope.carried):
                del labels[name]  # "revenue of 4 and a loss of 3"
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
        if ENTITY in scope.carried and not (pronoun or (dated and not cue.computed) or cue.origin or cue.target):
            role = Role.POSSIBLE
        if token.key in ("a", "an") or (scope.remark and not own and not cue.restated):
            role = Role.POSSIBLE
        is_timed = dated and any(time in own for time in TIMES)
        if ((cue.operand or scope.supposed) and not dated) or ((cue.supposed or cue.in_name) and not is_timed):
            role = Role.POSSIBLE
        if role is Role.FIRM and cue.measure and cue.in_passing and not (dated or cue.origin or cue.target):
            role = Role.LOOSE
        is_computed = (cue.computed and not is_timed) or (scope.computed and not dated)
        cue.computed = is_computed and not (cue.origin or cue.target or cue.operand)
        if cue.aside or scope.aside:
            role = Role.ASIDE
        is_near = own[ENTITY].own if ENTITY in own else ENTITY not in scope.carried and not previous
        is_pinned = any(
            own[time].tight if time in own else len(outer.get(time, ())) == 1 and time not in scope.carried
            for time in TIMES
        )
        beside = frozenset(name for name, pairing in own.items() if pairing.own)
        return Reading(token, labels, role, cue, scope, is_near, beside, is_pinned, self.topic)


def _keys(pairing: Pairing) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.key for label in pairing.labels))


def _remarks(sentence: list[Token], cues: dict[Token, Cues]) -> set[Token]:
    """Returns the brackets that comment on the value before them: "3.1 in 2012 (up 0.2)"."""
    remarks, open_to_remarks = set(), False
    for index, token in enumerate(sentence):
        if token.kind == Kind.GROUP and token.key != "{" and open_to_remarks:
            before = sentence[index - 1]
            if before.kind != Kind.LABEL or before.postfix or at(sentence, index - 2).key in ("in", "by", "for"):
                remarks.add(token)
        elif token.kind == Kind.VALUE:
            open_to_remarks = not cues[token].aside
        elif token.key in _ITEM_ENDS:
            open_to_remarks = False
    return remarks


def _opens_with_pronoun(tokens: list[Token]) -> bool:
    return any(token.key in words.PRONOUNS for token in tokens[:6])
