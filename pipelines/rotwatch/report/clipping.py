"""Shortens text for the page, and never without saying so."""

from collections.abc import Iterable

from rotwatch.trace.schema import Row
from rotwatch.wording import counted

MAX_FIELD = 2_000
_AROUND_A_PASSAGE = 400


def clipped(row: Row) -> Row:
    """Returns the row, with each long text cut and ending in a note of how much is left out."""
    long = {key: text for key, text in row.items() if type(text) is str and len(text) > MAX_FIELD}
    return row | {
        key: f"{text[:MAX_FIELD]}… [{counted(len(text) - MAX_FIELD, 'more character')} left out]"
        for key, text in long.items()
    }


def fair_length(lengths: list[int], room: int) -> int:
    """Returns the most that each text may keep for all to fit, so that only the longest are cut."""
    for shorter, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - shorter)):
            return share
        room -= length
    return max(lengths, default=0)


def pieces(text: str, length: int, passages: Iterable[tuple[int, int]]) -> list[tuple[int, str]]:
    """Returns the start and end of a long text, and what stands around each passage, each with its offset."""
    if len(text) <= length:
        return [(0, text)]
    wanted = [(0, length - length // 4), (len(text) - length // 4, len(text))]
    wanted += [(max(start - _AROUND_A_PASSAGE, 0), end + _AROUND_A_PASSAGE) for start, end in passages]
    joined: list[list[int]] = []
    for start, end in sorted(wanted):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return [(start, text[start:end]) for start, end in joined]
