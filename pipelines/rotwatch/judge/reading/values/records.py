"""The records of a JSON text, which may all stand on one line, so that only those around a value need be read."""

import re
from bisect import bisect_left
from collections.abc import Callable

from rotwatch.judge.reading.values.outline import MAX_DEPTH

BEFORE, AFTER = 2000, 300  # characters around a value within which records are kept
_FIELD = r'"[^"{}\[\]]*+"\s*+:\s*+(?:"[^"{}\[\]]*+"|[\w.+-]++)\s*+'
_FLAT_RECORD = re.compile(rf"\{{\s*+{_FIELD}(?:,\s*+{_FIELD})*+\}}")
_KEY = re.compile(r'"([^"]*+)"\s*+:')
_BRACKET = re.compile(r"[{}\[\]]")
_BETWEEN_RECORDS = re.compile(r' ?, ?(?:"[^"]*+" ?: ?)?')
_DIGIT = re.compile(r"\d")


def record_at(text: str, position: int) -> str:
    """Returns the object around a position, if it is short and holds nothing but plain fields."""
    start = text.rfind("{", max(position - BEFORE, 0), position)
    record = _FLAT_RECORD.match(text, start, position + BEFORE) if start >= 0 else None
    return record[0] if record and record.end() > position else ""


def keys_in(text: str) -> set[str]:
    return set(_KEY.findall(text))


def without_far_records(line: str, positions: list[int], is_needed: Callable[[str], bool]) -> str:
    """Returns a line without the records that are far from all these positions, which are in order.

    The first of a list stays, since it may be a header, and so does one without a number, which may be a title.
    """
    opened: list[int | None] = []  # where each open record begins, with its comma and key, if it follows another
    cuts: list[tuple[int, int]] = []
    closed_at = None
    for bracket in _BRACKET.finditer(line) if len(line) > BEFORE else ():
        if bracket[0] in "{[":
            follows = closed_at is not None and _BETWEEN_RECORDS.fullmatch(line, closed_at, bracket.start())
            opened.append(closed_at if follows and len(opened) < MAX_DEPTH else None)
            closed_at = None
            continue
        start, closed_at = opened.pop() if opened else None, bracket.end()
        if start is None or bisect_left(positions, start - AFTER) < bisect_left(positions, closed_at + BEFORE):
            continue
        if _DIGIT.search(line, start, closed_at) and not is_needed(line[start:closed_at]):
            while cuts and cuts[-1][0] > start:
                cuts.pop()
            cuts.append((start, closed_at))
    edges = [0, *(edge for cut in cuts for edge in cut), len(line)]
    return "".join(line[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
