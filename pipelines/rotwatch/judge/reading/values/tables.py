"""Finds tables among lines, and lines up each row's cells with the header's."""

from collections.abc import Iterator
from dataclasses import dataclass

from rotwatch.judge.reading import words
from rotwatch.judge.reading.values.outline import Line
from rotwatch.judge.reading.values.times import YEAR
from rotwatch.judge.reading.values.tokens import ENTITY, Token, TokenKind

TableCell = list[Token]
_SPACES = "  "
_DELIMITERS = ("|", words.CELL, "\t", "&", ";", _SPACES, ",")
_YEAR_HEADERS = frozenset(["year", "years", "yr", "date", "period", "when", "fy"])


@dataclass(slots=True)
class Table:
    header: list[TableCell]
    rows: list[list[TableCell]]


def blocks(lines: list[Line]) -> Iterator[Line | Table]:
    """Yields the lines, with each header and the rows under it gathered into a table."""
    index = 0
    while index < len(lines):
        table, end = _table_at(lines, index)
        yield table or lines[index]
        index = end


def _table_at(lines: list[Line], start: int) -> tuple[Table | None, int]:
    first = lines[start]
    is_record = first.bullet or any(token.key in ("null", "na", "tbd", "missing") for token in first.tokens)
    if first.children or first.heading or first.has_values or is_record or _is_rule(first):
        return None, start + 1
    for delimiter in _DELIMITERS:
        header = _split(first.tokens, delimiter)
        if len(header) > 1 and not (delimiter in ",;" and any(token.key == ":" for token in header[0])):
            break
    else:
        return None, start + 1
    rows: list[list[TableCell]] = []
    end = start + 1
    while end < len(lines) and not (lines[end].after_blank and rows) and not lines[end].children:
        line = lines[end]
        if not _is_rule(line):
            cells = _split(line.tokens, delimiter)
            if len(cells) < 2 or (delimiter in (",", ";", "&") and (len(cells) != len(header) or line.after_blank)):
                break
            if not line.has_values and _repeats_header(header, cells):
                break
            rows.append(_align(header, cells, delimiter, first, line))
        end += 1
    if not rows or _is_a_row(header, rows[0]):
        return None, start + 1
    table = Table(header, rows)
    _restore_values(table)
    return table, end


def _is_rule(line: Line) -> bool:
    return all(token.kind == TokenKind.MARK for token in line.tokens)


def _dimensions(cell: TableCell) -> set[str]:
    return {token.dimension for token in cell if token.dimension and not token.is_stranger}


def _is_a_row(header: list[TableCell], row: list[TableCell]) -> bool:
    """Whether a first line such as "Peru | 2007 | n/a" has entities where the next has them, so heads nothing."""
    return any(_dimensions(above) & _dimensions(below) & {ENTITY} for above, below in zip(header, row, strict=False))


def _repeats_header(header: list[TableCell], cells: list[TableCell]) -> bool:
    return bool(header[0]) and [token.key for token in header[0]] == [token.key for token in cells[0]]


def _split(tokens: list[Token], delimiter: str) -> list[TableCell]:
    cells: list[TableCell] = [[]]
    for position, token in enumerate(tokens):
        if token.kind == TokenKind.MARK and token.key == delimiter:
            if position or delimiter != "|":
                cells.append([])
            continue
        if delimiter == "\t":
            cells.extend([] for _ in range(token.space.count("\t")))
        elif delimiter == _SPACES and position and _SPACES in token.space:
            cells.append([])
        cells[-1].append(token)
    return cells[:-1] if delimiter == "|" and not cells[-1] else cells


def _align(header: list[TableCell], cells: list[TableCell], delimiter: str, above: Line, line: Line) -> list[TableCell]:
    if len(cells) == len(header) + 1 and _dimensions(header[0]) and not _dimensions(header[0]) & _dimensions(cells[0]):
        header.insert(0, [])  # the corner was left empty
    if delimiter != _SPACES or len(cells) >= len(header) or len(header) > 50:
        return cells

    def middle(cell: TableCell, of: Line) -> float:
        return (cell[0].start + cell[-1].end) / 2 - of.tokens[0].start + of.indent if cell else 0

    aligned: list[TableCell] = [[] for _ in header]
    for cell in cells:
        distances = [abs(middle(title, above) - middle(cell, line)) for title in header]
        aligned[distances.index(min(distances))].extend(cell)
    return aligned


def _restore_values(table: Table) -> None:
    """Makes a value again of a cell such as 2017, unless it is in a column of years."""
    for column, title in enumerate(table.header):
        cells = [row[column] for row in table.rows if column < len(row) and len(row[column]) == 1]
        numerals = [cell[0] for cell in cells if cell[0].amount]
        years = sum(token.dimension == YEAR for token in numerals)
        if any(token.key in _YEAR_HEADERS for token in title) and not _dimensions(title):
            for token in numerals:
                if len(token.text) == 4 and token.text.isdecimal():
                    token.kind, token.dimension, token.key = TokenKind.LABEL, YEAR, token.text
        elif _dimensions(title) or years * 2 < len(numerals):
            for token in numerals:
                token.kind, token.dimension = TokenKind.VALUE, ""
