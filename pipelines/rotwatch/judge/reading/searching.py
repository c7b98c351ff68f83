"""Plain searches, which are many times quicker than a pattern that is tried at every character."""

import re
from collections.abc import Iterator

_SPACE = re.compile(r"[ \n]")


def occurrences(text: str, needle: str) -> Iterator[int]:
    position = text.find(needle)
    while position >= 0:
        yield position
        position = text.find(needle, position + 1)


def matches_with(sign: re.Pattern[str], form: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Yields the matches of a form that holds a sign and no space, and looks at most two characters past its word."""
    end = 0
    while signed := sign.search(text, end):
        start = max(text.rfind(" ", end, signed.start()), text.rfind("\n", end, signed.start()), end)
        end = space.start() if (space := _SPACE.search(text, signed.end())) else len(text)
        for found in form.finditer(text, start, end + 2):
            if found.start() < end:
                yield found
