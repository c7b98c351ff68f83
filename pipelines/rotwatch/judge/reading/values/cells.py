"""Gives each of a table's cells the scope that its row and its column set."""

from collections.abc import Iterator

from rotwatch.judge.reading.values.scope import LabelScope, labels_in, titled, without_strangers
from rotwatch.judge.reading.values.tables import Table, TableCell
from rotwatch.judge.reading.values.tokens import ENTITY, TokenKind

_NOTES = frozenset(["note", "notes", "comment", "comments", "source"])


def value_cells(table: Table, scope: LabelScope) -> Iterator[tuple[TableCell, LabelScope]]:
    if not any(token.is_slot for row in table.rows for token in row[0]):
        scope = titled(scope, [token for token in table.header[0] if not token.is_stranger])
    across = any(map(_names_entity, table.header))
    header = [cell if across else without_strangers(cell) for cell in table.header]
    owners = _entity_columns(table)
    above: dict[int, TableCell] = {}
    for row in table.rows:
        names: dict[int, TableCell] = {}
        for column, cell in enumerate(row):
            if not cell and column in above and len(names) == column:
                names[column] = above[column]  # left empty to say "as above"
            elif cell and not any(token.kind in (TokenKind.VALUE, TokenKind.GROUP) for token in cell):
                is_remark = across or (owners and column not in owners)
                names[column] = without_strangers(cell) if is_remark else cell
        above = names
        # A row is one naming, so of two columns such as "Before" and "After" at most one is the fact.
        start = next((cell[0].start for cell in row if cell), None)
        yield from _row(row, names, header, scope._replace(sentence=start))


def _names_entity(cell: TableCell) -> bool:
    return any(token.dimension == ENTITY and not token.is_stranger for token in cell)


def _entity_columns(table: Table) -> set[int]:
    """Returns the columns in which an unknown name is another entity, and not a remark such as a continent."""
    columns = {column for row in table.rows for column, cell in enumerate(row) if _names_entity(cell)}
    titles = [tuple(token.key for token in cell) for cell in table.header]
    theirs = {title for column, title in enumerate(titles) if title and column in columns}
    return columns | {column for column, title in enumerate(titles) if title in theirs}


def _row(
    row: list[TableCell], names: dict[int, TableCell], header: list[TableCell], scope: LabelScope
) -> Iterator[tuple[TableCell, LabelScope]]:
    for column in (0, 1):
        title = names.get(column, [])
        if len(title) < 8 and any(token.kind != TokenKind.MARK for token in title) and ENTITY not in labels_in(title):
            scope = titled(scope, title, is_column=True)
    # Where a row holds several records side by side, each label holds until the next of its sort.
    for cell in reversed(names.values()):
        scope = scope.under(labels_in(cell))
    for column, cell in enumerate(row):
        if column in names:
            scope = scope.under(labels_in(names[column]))
        elif cell and column < len(header):
            inner = titled(scope, header[column], is_column=True)
            is_note = any(token.key in _NOTES for token in header[column])
            yield cell, inner._replace(aside=True) if is_note else inner
        elif cell:
            yield cell, scope._replace(aside=True)
