"""Walks a text's structure and gives each value its labels."""

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values import titles
from rotwatch.judge.reading.values.cells import value_cells
from rotwatch.judge.reading.values.facts import Role
from rotwatch.judge.reading.values.outline import Line, is_prose, lines_of, outline, sentences
from rotwatch.judge.reading.values.pairing import Pairing, by_grammar, pair, versus
from rotwatch.judge.reading.values.scope import LabelledValue, Labels, LabelScope, labels_in, titled
from rotwatch.judge.reading.values.tables import Table, blocks
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, QUALIFIER, Token, TokenKind, at
from rotwatch.judge.reading.values.undeclared_names import without_passing_names
from rotwatch.judge.reading.values.value_context import ValueContext, mark_blanks, read_context

_ITEM_ENDS = words.ARROWS | {",", ";", "and", ":", "|", words.CELL, "to"}


class Binder:
    def __init__(self, unit_words: frozenset[str]) -> None:
        self.unit_words = unit_words
        self.readings: list[LabelledValue] = []
        self.topic: tuple[str, ...] = ()

    def text(self, tokens: list[Token], scope: LabelScope) -> None:
        self._siblings(outline(lines_of(tokens)), scope)

    def _siblings(self, lines: list[Line], outer: LabelScope) -> None:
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

    def _line(self, tokens: list[Token], scope: LabelScope) -> Labels:
        """Reads a line's sentences, and returns the labels that the next sentence would inherit."""
        lent = Labels()
        for sentence in sentences(tokens):
            inner = scope.under(lent, carried=True)
            if inner.sentence is None:
                inner = inner._replace(sentence=sentence[0].start, prose=is_prose(sentence))
            declared = tuple({t.key: None for t in sentence if t.dimension == ENTITY and not t.is_stranger})
            self.topic = declared or self.topic
            found = self._sentence(without_passing_names(sentence) if self.topic else sentence, inner)
            if not any(token.kind == TokenKind.VALUE for token in sentence) and len(sentence) <= titles.TITLE_WORDS:
                scope = scope.under(found)
                lent = {name: keys for name, keys in lent.items() if name not in found}
            else:
                lent |= found
        return lent or labels_in(tokens)

    def _sentence(self, sentence: list[Token], scope: LabelScope) -> Labels:
        mark_blanks(sentence)
        contexts = {t: read_context(sentence, i, self.unit_words) for i, t in enumerate(sentence) if t.is_slot}
        mentioned = labels_in(sentence)
        if not any(token.kind != TokenKind.BLANK for token in contexts):
            return mentioned
        remarks = _remarks(sentence, contexts)
        main = {token for token, context in contexts.items() if not context.aside and token not in remarks}
        pairs = {dimension: pair(sentence, dimension, main) for dimension in mentioned}
        if len(main) + len(remarks) < len(contexts):
            for dimension in mentioned:
                others = pair(sentence, dimension, set(contexts) - remarks).items()
                pairs[dimension] |= {token: pairing for token, pairing in others if token not in main}
        if ENTITY in pairs:
            pairs[ENTITY] |= by_grammar(sentence, pairs[ENTITY], ENTITY in scope.carried or ENTITY not in scope.labels)
            pairs[ENTITY] |= versus(sentence)
        pronoun = any(token.key in words.PRONOUNS for token in sentence)
        previous: LabelledValue | None = None
        subject: Labels = {}
        for token, context in contexts.items():
            if token in remarks and previous:
                inner = previous.scope._replace(labels=previous.labels, remark=True, aside=previous.context.aside)
                self.text(token.inner or [], inner)
                continue
            own = {name: found[token] for name, found in pairs.items() if token in found}
            reading = self._reading(token, context, own, scope, previous, pronoun)
            if token.kind == TokenKind.GROUP:
                self._group(reading)
            else:
                self.readings.append(reading)
            if ENTITY in own and not subject:
                subject = {ENTITY: reading.labels[ENTITY]}
            if not context.aside:
                previous = reading
        return {name: keys for name, keys in mentioned.items() if name != ENTITY} | subject

    def _group(self, reading: LabelledValue) -> None:
        context, scope = reading.context, reading.scope
        inner = scope._replace(
            labels=reading.labels,
            computed=scope.computed or context.computed,
            measure=context.measure or scope.measure,
            order=scope.order if context.order is None else context.order,
        )
        self.text(reading.token.inner or [], inner)

    def _changes_unit(self, token: Token) -> bool:
        """Whether a value has a unit, and the value before has none that measures the same."""
        last = self.readings[-1].token.amount if self.readings and not self.readings[-1].context.aside else None
        unit = token.amount.unit if token.amount else None
        return bool(last and unit and (not last.unit or last.unit.family != unit.family))

    def _reading(
        self,
        token: Token,
        context: ValueContext,
        own: dict[str, Pairing],
        scope: LabelScope,
        previous: LabelledValue | None,
        pronoun: bool,
    ) -> LabelledValue:
        outer = scope.labels
        labels = {name: _keys(pairing) for name, pairing in own.items()}
        nouns = [p.labels[0] for name, p in own.items() if p.tight and name.startswith(QUALIFIER)]
        if not context.is_subject and any(noun.start > token.start for noun in nouns):
            context.measure, context.counts = "", False  # the qualifier after it says what it measures
        is_listed = any(len(pairing.labels) > 1 for pairing in own.values())  # "3 and 4 ms" share the unit
        has_own_measure = context.counts or context.is_subject or (self._changes_unit(token) and not is_listed)
        if previous:
            # What one entity's value was given holds for the next entity's: "Peru 2.9 in 2012 and Chile 3.1".
            shared = {name: keys for name, keys in previous.labels.items() if name not in labels}
            scope = scope.under({name: keys for name, keys in shared.items() if keys != outer.get(name)}, carried=True)
            if ENTITY not in previous.scope.carried:
                scope = scope._replace(carried=scope.carried - {ENTITY})
            if not context.measure and not labels.keys() - {ENTITY, *TIMES}:
                context.measure = previous.context.measure
            context.supposed |= previous.context.supposed
            context.in_passing |= previous.context.in_passing and context.measure == previous.context.measure
        scope = scope.under(labels)
        labels, role = dict(scope.labels), Role.FIRM
        for name in scope.labels if has_own_measure else ():
            if name.startswith(QUALIFIER) and (not own[name].own if name in own else name in scope.carried):
                del labels[name]  # "revenue of 4 and a loss of 3"
        earlier = previous or (self.readings[-1] if self.readings else None)
        repeats = earlier is not None and earlier.labels == labels and not context.restated
        for time in TIMES:
            if len(labels.get(time, ())) != 1 or (time in own and own[time].tight):
                continue
            is_own = time in own and own[time].own
            borrowed = time in scope.carried or context.target or context.order is not None or scope.remark
            if context.origin or (repeats and borrowed and not is_own):
                role = Role.POSSIBLE
                if len(outer.get(time, ())) > 1:
                    labels[time] = outer[time]
                else:
                    del labels[time]
        dated = any(len(own[name].labels) == 1 and own[name].own for name in own if name != ENTITY)
        if ENTITY in scope.carried and not (
            pronoun or (dated and not context.computed) or context.origin or context.target
        ):
            role = Role.POSSIBLE
        if token.key in ("a", "an") or (scope.remark and not own and not context.restated):
            role = Role.POSSIBLE
        is_timed = dated and any(time in own for time in TIMES)
        if ((context.operand or scope.supposed) and not dated) or (
            (context.supposed or context.in_name) and not is_timed
        ):
            role = Role.POSSIBLE
        if (
            role is Role.FIRM
            and context.measure
            and context.in_passing
            and not (dated or context.origin or context.target)
        ):
            role = Role.LOOSE
        is_computed = (context.computed and not is_timed) or (scope.computed and not dated)
        context.computed = is_computed and not (context.origin or context.target or context.operand)
        if context.aside or scope.aside:
            role = Role.ASIDE
        is_near = own[ENTITY].own if ENTITY in own else ENTITY not in scope.carried and not previous
        is_pinned = any(
            own[time].tight if time in own else len(outer.get(time, ())) == 1 and time not in scope.carried
            for time in TIMES
        )
        beside = frozenset(name for name, pairing in own.items() if pairing.own)
        return LabelledValue(token, labels, role, context, scope, is_near, beside, is_pinned, self.topic)


def _keys(pairing: Pairing) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.key for label in pairing.labels))


def _remarks(sentence: list[Token], contexts: dict[Token, ValueContext]) -> set[Token]:
    """Returns the brackets that comment on the value before them: "3.1 in 2012 (up 0.2)"."""
    remarks, open_to_remarks = set(), False
    for index, token in enumerate(sentence):
        if token.kind == TokenKind.GROUP and token.key != "{" and open_to_remarks:
            before = sentence[index - 1]
            if before.kind != TokenKind.LABEL or before.postfix or at(sentence, index - 2).key in ("in", "by", "for"):
                remarks.add(token)
        elif token.kind == TokenKind.VALUE:
            open_to_remarks = not contexts[token].aside
        elif token.key in _ITEM_ENDS:
            open_to_remarks = False
    return remarks


def _opens_with_pronoun(tokens: list[Token]) -> bool:
    return any(token.key in words.PRONOUNS for token in tokens[:6])
