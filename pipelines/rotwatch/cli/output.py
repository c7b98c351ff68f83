"""Prints untrusted text and tables to a terminal."""

import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby

from rotwatch.credentials import mask
from rotwatch.wording import printable, shortened


def say(text: str) -> None:
    """Prints progress or a warning to standard error, so that standard output holds only results."""
    print(printable(mask(text)), file=sys.stderr, flush=True)


def one_line(value: object, width: int | None = None) -> str:
    """Returns a value as one safe line, cut to `width` characters. Null is shown as unknown."""
    if value is None:
        return "unknown"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, datetime):
        return value.isoformat(sep=" ", timespec="seconds")
    text = printable(" ".join(str(value).split()))
    return text if width is None else shortened(text, width)


def excerpt(text: str, start: int, end: int, margin: int = 60) -> str:
    """Returns one safe line, with a passage in «» and a little of the text on each side."""
    first, last = max(0, start - margin), end + margin
    passage = f"{text[first:start]}«{one_line(text[start:end], 4 * margin)}»{text[end:last]}"
    return one_line(f"{'…' * (first > 0)}{passage}{'…' * (last < len(text))}")


def ranges(numbers: Iterable[int]) -> str:
    """Writes ascending numbers as ranges, as in "1-3, 7"."""
    stretches = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in stretches)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], width: int | None = 100, null: str = "unknown"
) -> None:
    """Prints aligned columns, numbers to the right, each cell cut to `width`."""
    values = list(rows)
    lines = [[null if cell is None else one_line(cell, width) for cell in row] for row in [header, *values]]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    numeric = [any(type(row[column]) in (int, float) for row in values) for column in range(len(header))]
    lines.insert(1, ["-" * size for size in widths])
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(cell.rjust(size) if right else cell.ljust(size) for cell, size, right in cells).rstrip())
