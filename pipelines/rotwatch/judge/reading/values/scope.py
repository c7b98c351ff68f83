"""What a place in a text inherits from the headings, keys and sentences around it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import CURRENCIES, SCALES, UNITS, Unit
from rotwatch.judge.reading.values.facts import Role
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY, STRANGER, Token, TokenKind
from rotwatch.judge.reading.values.value_context import ValueContext, names_a_measure

Labels = dict[str, tuple[str, ...]]  # dimension -> its labels, in the order given
_COUNTS = words.ORDINALS | {".", "+", "-", "/", "years", "lookups", "calls"}
_ORDERS = words.FIRST | words.LAST


class LabelScope(NamedTuple):
    labels: Labels
    carried: frozenset[str] = frozenset()  # dimensions that come only from an earlier sentence
    computed: bool = False
    aside: bool = False
    supposed: bool = False  # under a heading such as "Next steps"
    prose: bool = False  # in a sentence, rather than a field or a cell
    remark: bool = False  # in brackets after a value
    sentence: int | None = None  # where the outermost sentence begins
    measure: str = ""
    order: int | None = None
    scale: float = 1.0
    unit: Unit | None = None

    def under(self, labels: Labels, carried: bool = False) -> "LabelScope":
        if not labels:
            return self
        dated = self.computed and not carried and any(len(labels.get(time, ())) == 1 for time in TIMES)
        return self._replace(
            labels=self.labels | labels,
            carried=self.carried.union(labels) if carried else self.carried.difference(labels),
            computed=self.computed and not dated,
        )


@dataclass(slots=True, eq=False)
class LabelledValue:
    """A value and the labels that the text gives it."""

    token: Token
    labels: Labels
    role: Role
    context: ValueContext
    scope: LabelScope
    near: bool  # it is the first value of its entity, in a sentence or under a heading
    own: frozenset[str]  # the dimensions in which a label stands next to it, rather than next to another value
    pinned: bool  # its time is given by a key, a heading or "in 2012", and not by a guess
    topic: tuple[str, ...] = ()  # the declared entities that were last spoken of

    @property
    def qualified(self) -> bool:
        """Whether a qualifier other than a time stands next to it."""
        return bool(self.own - {ENTITY, *TIMES})

    @property
    def tight(self) -> bool:
        """Whether nothing but a colon or a verb stands between it and its entity."""
        return self.near and self.context.direct


def labels_in(tokens: list[Token]) -> Labels:
    found: dict[str, dict[str, bool]] = {}
    for token in tokens:
        if token.kind == TokenKind.LABEL:
            found.setdefault(token.dimension, {})[token.key] = token.is_stranger
    entities = found.get(ENTITY, {})
    declared = [key for key, is_stranger in entities.items() if not is_stranger]
    if len(declared) == 1 and not any(token.key == "and" for token in tokens):
        found[ENTITY] = {declared[0]: False}  # "Peru (South America)"
    return {dimension: tuple(keys) for dimension, keys in found.items()}


def titled(scope: LabelScope, title: list[Token], is_column: bool = False) -> LabelScope:
    """Returns the scope under a heading, or in the column or row that a cell names."""
    keys = [token.key for token in title if token.kind in (TokenKind.WORD, TokenKind.MARK)]
    labels = labels_in(title)
    scope = scope.under(labels)
    measure = [token.key for token in title if names_a_measure(token) and (is_column or len(title) < 6)]
    measure = [] if any(token.is_qualifier for token in title) else measure
    computed = any(key in words.CHANGES or key in words.STATISTICS for key in keys)
    is_money = not CURRENCIES.isdisjoint(keys)  # "M" is millions in "($M)", and may be metres elsewhere
    counts = is_column and bool(keys) and not labels and all(key in _COUNTS for key in keys)
    if is_column and keys in (["from"], ["to"]):
        keys = ["start" if keys == ["from"] else "end"]
    return scope._replace(
        computed=scope.computed or computed,
        aside=scope.aside or counts or (is_column and any(key in words.CHANGES for key in keys)),
        supposed=scope.supposed or (not labels and any(key in words.SUPPOSITIONS for key in keys)),
        measure=" ".join(measure[:3]) or scope.measure,
        order=next((0 if key in words.FIRST else -1 for key in keys if key in _ORDERS and len(keys) < 5), scope.order),
        scale=next((SCALES[key] for key in keys if key in SCALES and (len(key) > 2 or is_money)), scope.scale),
        unit=next((UNITS[key] for key in keys if key in UNITS and (len(key) > 1 or not key.isalpha())), scope.unit),
    )


def without_strangers(cell: list[Token]) -> list[Token]:
    """Makes plain words of a cell's unknown names, which are measures where a table has its entities elsewhere."""
    return [_as_word(token) if token.is_stranger and token.dimension == ENTITY else token for token in cell]


def _as_word(token: Token) -> Token:
    return replace(token, kind=TokenKind.WORD, dimension="", key=token.key.replace(STRANGER, ""))
