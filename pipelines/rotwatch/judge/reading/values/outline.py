"""The structure of a text: brackets, lines, the headings and indents above each line, and sentences."""

from dataclasses import dataclass, field

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values.tokens import Token, TokenKind, at

MAX_DEPTH = 30  # deeper brackets and indents are read as if they were flat
_OPENER_OF = {")": "(", "]": "[", "}": "{"}
_BULLETS = frozenset("-+•◦▪‣·–—>├└─")
_WRAPPED_LINE = 38  # characters; a shorter line was ended on purpose


@dataclass(slots=True, eq=False)
class Line:
    tokens: list[Token]
    indent: int = 0
    heading: int = 0  # the number of #s
    bullet: bool = False
    after_blank: bool = False
    children: "list[Line]" = field(default_factory=list)

    @property
    def has_values(self) -> bool:
        return any(token.kind in (TokenKind.VALUE, TokenKind.GROUP) for token in self.tokens)


def nest(tokens: list[Token]) -> list[Token]:
    """Makes a group of each pair of brackets that holds a value. Brackets that hold only labels stay in line."""
    nested: list[Token] = []
    opened: list[int] = []
    for token in tokens:
        if token.kind == TokenKind.NEWLINE:
            while opened and nested[opened[-1]].key == "(" and at(nested, len(nested) - 1).kind == TokenKind.NEWLINE:
                opened.pop()
        elif token.kind == TokenKind.MARK and token.key in "([{" and len(opened) < MAX_DEPTH:
            opened.append(len(nested))
        elif token.kind == TokenKind.MARK and opened and _OPENER_OF.get(token.key) == nested[opened[-1]].key:
            _close(nested, opened.pop(), token)
            continue
        nested.append(token)
    # A summary that was cut short leaves its JSON open.
    for start in reversed(opened):
        if nested[start].key != "(":
            _close(nested, start, Token(TokenKind.MARK, "}", "", nested[-1].end, nested[-1].end))
    return nested


def _close(nested: list[Token], start: int, closer: Token) -> None:
    opener, inner = nested[start], nested[start + 1 :]
    if any(token.kind in (TokenKind.VALUE, TokenKind.GROUP) for token in inner):
        nested[start:] = [Token(TokenKind.GROUP, opener.key, "", opener.start, closer.end, opener.space, inner=inner)]
        return
    before = next((t for t in reversed(nested[max(start - 3, 0) : start]) if t.kind != TokenKind.WORD), opener)
    if opener.key != "{" and before.kind == TokenKind.VALUE:
        for token in inner:
            token.postfix = token.kind == TokenKind.LABEL
    nested[start + 1 :] = [*(token for token in inner if token.kind != TokenKind.NEWLINE), closer]


def lines_of(tokens: list[Token]) -> list[Line]:
    rows: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == TokenKind.NEWLINE:
            rows.append([])
        else:
            rows[-1].append(token)
    lines: list[Line] = []
    above: list[Token] = []
    for row in rows:
        if row:
            line = _line(row, after_blank=not above)
            if above and _continues(above, lines[-1], line):
                lines[-1].tokens.extend(line.tokens)
            elif line.tokens:
                lines.append(line)
            else:
                row = []
        above = row
    return lines


def _line(row: list[Token], after_blank: bool) -> Line:
    space = row[0].space.expandtabs(4)
    line = Line(row, indent=len(space) - len(space.lstrip()), after_blank=after_blank)
    line.bullet = space.lstrip().startswith("* ")
    skip = 0
    while at(row, skip).key == "#" and at(row, skip + 1).kind != TokenKind.VALUE:
        skip += 1
    if at(row, skip).key in ("|", words.CELL) or at(row, skip).space.startswith(("  ", "\t")):
        skip = 0  # a table's "#" column
    line.heading = skip
    branch = next((place for place, token in enumerate(row[:MAX_DEPTH]) if token.key in ("├", "└")), None)
    if branch is not None:
        line.indent, skip = line.indent + row[branch].start - row[0].start, branch
    while at(row, skip).key in _BULLETS:
        line.bullet, skip = True, skip + 1
    if at(row, skip).kind == TokenKind.WORD and row[skip].key.isdecimal() and at(row, skip + 1).key in (".", ")"):
        line.bullet, skip = True, skip + 2
    line.tokens = row[skip:]
    return line


def _continues(above: list[Token], previous: Line, line: Line) -> bool:
    """Whether a line is the rest of a sentence that was wrapped."""
    if line.bullet or line.heading or previous.heading or above[-1].end - above[0].start < _WRAPPED_LINE:
        return False
    last, first = above[-1], line.tokens[0]
    if last.key in (".", ":", "!", "?") or any(token.key in ("|", words.CELL, "=", "{") for token in above):
        return False
    if sum(token.kind == TokenKind.WORD and words.is_plain(token.key) for token in above) < 2:
        return False
    starts_lower = first.kind == TokenKind.WORD and first.text.islower() and at(line.tokens, 1).key not in words.BINDERS
    is_open = last.key == "," or (last.kind == TokenKind.WORD and last.text.islower() and words.is_plain(last.key))
    return starts_lower or is_open or any(token.key == "." for token in above[-4:])


def outline(lines: list[Line]) -> list[Line]:
    """Returns the top lines, each holding those that a heading, an indent or a bullet puts under it."""
    top: list[Line] = []
    parents: list[Line] = []
    for line in lines:
        while parents and not _is_under(line, parents[-1]):
            parents.pop()
        (parents[-1].children if parents else top).append(line)
        if len(parents) < MAX_DEPTH:
            parents.append(line)
    return top


def _is_under(line: Line, parent: Line) -> bool:
    if parent.heading or line.heading:
        return bool(parent.heading) and (not line.heading or line.heading > parent.heading)
    if any(token.key in ("|", words.CELL) or "  " in token.space for token in parent.tokens[1:6]):
        return False  # the rows of a table may be aligned to the right
    return line.indent > parent.indent or (line.indent == parent.indent and line.bullet and not parent.bullet)


def is_prose(sentence: list[Token]) -> bool:
    """Whether words, more than marks, hold a sentence together."""
    said = sum(token.kind == TokenKind.WORD for token in sentence)
    return said > 2 * sum(token.key in words.BINDERS for token in sentence) + (sentence[-1].key != ".")


def sentences(tokens: list[Token]) -> list[list[Token]]:
    found: list[list[Token]] = [[]]
    for index, token in enumerate(tokens):
        found[-1].append(token)
        if token.kind == TokenKind.MARK and token.key in (".", "!", "?", "。") and token.glued:
            ends = not at(tokens, index + 1).glued or token.key == "。"
            last = at(tokens, index - 1)
            is_initial = len(last.text) == 1 and last.text.isupper() and not last.glued
            if ends and not (last.kind == TokenKind.WORD and (is_initial or last.key in words.ABBREVIATIONS)):
                found.append([])
    return [sentence for sentence in found if sentence]
