"""Values that are not numbers: paths, identifiers, versions, names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.tokens import Token, TokenKind, at, fold, merged

_PIECE = re.compile(r"\d\d(?=T\d\d:)|\w+|[^\w\s]")  # a date stands whole in a timestamp
_COMPOUND = re.compile(r"(?:~?/|\./)?\w++(?:(?:://|::|[-./@+])\w++)*+")
_SHAPES = {
    "url": re.compile(r"\w+://.*"),
    "email": re.compile(r"[^@]+@[^@]+"),
    "version": re.compile(r"v?\d+(?:\.\d+)+(?:[-+]?\w+)?"),
    "test": re.compile(r"(?:.*::)?test_\w+"),
    "path": re.compile(r".*/.*\w|[\w.-]+\.[a-z]{1,5}"),
    "digits": re.compile(r"\d+"),
    "hash": re.compile(r"(?=.*\d)[0-9a-f-]{6,}"),
    "code": re.compile(r"(?=.*\d)[\w-]+"),
    "identifier": re.compile(r"\w+[_.:]+[\w.:]+|[A-Za-z][a-z]+[A-Z]\w*"),
}
_SERIAL = re.compile(r"([A-Z]+)[-_]\d[A-Z\d-]*")
SERIAL = "serial "  # begins the shape of a code in a series, such as ORD-48213. Each series is a sort of its own.
WORDS = "words"
MAX_COMPOUND = 300
_COPULAS = words.COPULAS - {"'s"} | words.ARROWS | {"|", words.CELL}
_LINKS = _COPULAS | {"the", "called", "named", "by", "in"}


def shape(text: str) -> str:
    """Returns a string's sort. Only one of the same sort can be taken for a misstatement of it."""
    if len(text) > MAX_COMPOUND or any(map(str.isspace, text)):
        return WORDS
    if series := _SERIAL.fullmatch(text):
        return SERIAL + series[1].lower()
    return next((name for name, pattern in _SHAPES.items() if pattern.fullmatch(text)), WORDS)


def abridges(stated: str, value: str) -> bool:
    """Whether a string is a value's short form: a file's name without its folder, a short hash or a surname."""
    if shape(value) == WORDS:
        first, second = ([word[:4] for word in re.findall(r"\w\w+", fold(text))] for text in (stated, value))
        return bool({*first} <= {*second} or {*second} <= {*first}) or stated.isupper() != value.isupper()
    return value.endswith((f"/{stated}", f"::{stated}")) or (shape(value) == "hash" and value.startswith(stated))


def spelling(text: str) -> str:
    """Returns the text without case, accents, spaces or the v of a version."""
    return re.sub(r"^v(?=\d)", "", "".join(fold(text).split()))


class Strings:
    """The string values of a set of facts."""

    def __init__(self, facts: Iterable[DeclaredFact]) -> None:
        self.facts: dict[str, list[DeclaredFact]] = defaultdict(list)
        self._starts: set[str] = set()
        self.shapes: set[str] = set()
        for fact in facts:
            if isinstance(fact.value, str) and spelling(fact.value):
                self.facts[spelling(fact.value)].append(fact)
                self.shapes.add(shape(fact.value))
                key = ""
                for piece in _PIECE.findall(fact.value):
                    key += fold(piece)
                    self._starts.update((key, f"v{key}") if shape(fact.value) == "version" else (key,))

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields the spans at which a value stands whole: test_login is not in test_login_twice, nor 1.2 in 1.2.3."""
        pieces = list(_PIECE.finditer(text)) if self.facts else []
        index = 0
        while index < len(pieces):
            key, found = "", None
            for end in range(index, len(pieces)):
                key += fold(pieces[end][0])
                if key not in self._starts:
                    break
                if spelling(key) in self.facts and _stands_whole(text, pieces[index].start(), pieces[end].end()):
                    found = end
            if found is not None:
                yield pieces[index].start(), pieces[found].end()
            index = (index if found is None else found) + 1

    def mark(self, tokens: list[Token], text: str) -> list[Token]:
        """Returns the tokens, with each declared string made a value."""
        return _merge_spans(tokens, text, self.occurrences(text))

    def hide_names(self, tokens: list[Token], text: str) -> list[Token]:
        """Returns the tokens, with each declared name made a plain word, so that it takes no number for its own."""
        if not self.facts:
            return tokens
        spans = [span for span in self.occurrences(text) if text[span[0]].isupper()]
        tokens = self._mark_given(_merge_spans(tokens, text, spans), words.BINDERS)
        return [
            replace(t, kind=TokenKind.WORD, key="that", text="that") if t.kind == TokenKind.VALUE else t for t in tokens
        ]

    def mark_rivals(self, tokens: list[Token], text: str) -> list[Token]:
        """Returns the tokens, with each string that is of a declared one's sort made a value too."""
        sorts = self.shapes - {WORDS}
        spans = (found.span() for found in _COMPOUND.finditer(text) if shape(found[0]) in sorts) if sorts else ()
        tokens = self._mark_given(_merge_spans(tokens, text, spans), _COPULAS)
        for token, following in pairwise(tokens):
            if token.is_qualifier and following.kind == TokenKind.NUMERAL:
                token.kind, token.dimension = TokenKind.WORD, ""  # it is that number's, and no string's
        return _merge_spans(tokens, text, _given_words(tokens)) if WORDS in self.shapes else tokens

    def _mark_given(self, tokens: list[Token], links: frozenset[str]) -> list[Token]:
        """Makes a value of a name that follows a qualifier, as in "capital: Lima", even if it is also an entity."""
        for key, link, name in zip(tokens, tokens[1:], tokens[2:], strict=False):
            if (
                link.key in links
                and key.is_qualifier
                and name.kind == TokenKind.LABEL
                and spelling(name.text) in self.facts
            ):
                name.kind, name.dimension, name.key = TokenKind.VALUE, "", spelling(name.text)
        return tokens


def _given_words(tokens: list[Token]) -> Iterator[tuple[int, int]]:
    """Yields the span of a name given to a label, or of a word that is all its clause says: "the owner is Ada"."""
    for index, token in enumerate(tokens):
        if token.kind != TokenKind.WORD or token.key in words.COMMON:
            continue
        link = index - 1
        while link > index - 4 and at(tokens, link).key in _LINKS:
            link -= 1
        is_linked = not _COPULAS.isdisjoint(other.key for other in tokens[link + 1 : index])
        end = index + 1
        while token.text[0].isupper() and at(tokens, end).kind == TokenKind.WORD and tokens[end].text[0].isupper():
            end += 1
        after = at(tokens, end).key
        leads = after in _COPULAS and at(tokens, end + 2).is_qualifier and at(tokens, end + 3).key == "of"
        follows = at(tokens, link).kind == TokenKind.LABEL and (is_linked or tokens[link].is_qualifier)
        if (leads or follows) and token.text[0].isupper():
            if after not in ("'s", *words.BINDERS):
                yield token.start, tokens[end - 1].end
        elif (
            at(tokens, index - 2).kind == TokenKind.LABEL
            and is_linked
            and after in ("\n", ".", ",", ";", "|", "}", ")")
        ):
            yield token.start, token.end


def _stands_whole(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 2, 0) : start], text[end : end + 2]
    return not (re.fullmatch(r"\w[-.]", before) or re.fullmatch(r"[-./]\w", after))


def _merge_spans(tokens: list[Token], text: str, spans: Iterable[tuple[int, int]]) -> list[Token]:
    marked: list[Token] = []
    index = 0
    for start, end in spans:
        while index < len(tokens) and tokens[index].end <= start:
            marked.append(tokens[index])
            index += 1
        first = index
        while index < len(tokens) and tokens[index].start < end:
            index += 1
        inside = tokens[first:index]
        is_name = all(t.kind == TokenKind.LABEL or t.key == "/" for t in inside)
        is_name = is_name and not (inside and inside[0].is_stranger and shape(text[start:end]).startswith(SERIAL))
        if not inside or is_name or any(t.kind == TokenKind.VALUE for t in inside):
            marked.extend(inside)
            continue
        value = merged(inside, text, TokenKind.VALUE, spelling(text[start:end]))
        value.start, value.end, value.text = start, end, text[start:end]
        marked.append(value)
    return marked + tokens[index:]
