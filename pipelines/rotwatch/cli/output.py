"""Prints untrusted text and tables to a terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey rather than show."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    """Progress and warnings go to standard error, so that standard output holds only results."""
    print(printable(text), file=sys.stderr, flush=True)


def one_line(value: object, width: int | None = None) -> str:
    """A value as one safe line, cut to `width` characters. Null is shown as unknown."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, datetime):
        return value.isoformat(sep=" ", timespec="seconds")
    text = printable(" ".join(str(value).split()))
    return text if width is None or len(text) <= width else text[: width - 1] + "…"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], width: int | None = 100) -> None:
    """Prints aligned columns, numbers to the right, each cell cut to `width`."""
    values = list(rows)
    lines = [[one_line(cell, width) for cell in row] for row in [header, *values]]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    numeric = [any(type(row[column]) in (int, float) for row in values) for column in range(len(header))]
    lines.insert(1, ["-" * size for size in widths])
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(cell.rjust(size) if right else cell.ljust(size) for cell, size, right in cells).rstrip())
