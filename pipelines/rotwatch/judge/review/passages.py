"""Cuts a text into pieces short enough for a small model, and ranks them."""

import math
import textwrap
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from rotwatch.judge.reading.sentences import statements
from rotwatch.judge.reading.text import key_words

_LONGEST, _LONGEST_PART = 500, 700
# A longer line in bold is a statement.
_TITLE_WORDS = 3
# A sentence is not much more to the point for being very short.
_LENGTH_OFFSET = 8


class ShortPassage(NamedTuple):
    text: str
    # The heading that it stands under, or the first row of its table.
    heading: str
    stems: set[str]
    is_a_heading: bool

    @property
    def with_lead_in(self) -> str:
        """Its text after any heading that leads into it. An item under "Never:" says the opposite without it."""
        return f"{self.heading} {self.text}" if self.heading.rstrip("*").endswith(":") else self.text


@lru_cache(maxsize=64)
def passages(text: str) -> list[ShortPassage]:
    """Gives a text's passages in order, blocks of code too."""
    found: list[ShortPassage] = []
    first_row = ""
    for sentence in statements(text):
        heading = first_row if sentence.text.startswith("|") and first_row else sentence.heading
        first_row = (first_row or sentence.text) if sentence.text.startswith("|") else ""
        for piece in textwrap.wrap(sentence.text, _LONGEST, expand_tabs=False, replace_whitespace=False):
            stems = key_words(piece)
            found.append(
                ShortPassage(piece, heading[:_LONGEST], stems, sentence.is_a_heading and len(stems) <= _TITLE_WORDS)
            )
    return found


def parts(text: str) -> list[list[ShortPassage]]:
    """Gives a text's passages in runs that a small model can still take in at once."""
    runs: list[list[ShortPassage]] = []
    room = 0
    for passage in passages(text):
        if len(passage.text) > room:
            runs.append([])
            room = _LONGEST_PART
        runs[-1].append(passage)
        room -= len(passage.text)
    return runs


def most_like(said: str, text: str) -> list[ShortPassage]:
    """Gives the passages that share a key word with `said`, the likest first. A rare word counts for more."""
    wanted, held = key_words(said), [passage for passage in passages(text) if not passage.is_a_heading]
    spread = Counter(word for passage in held for word in passage.stems & wanted)

    def likeness(passage: ShortPassage) -> float:
        shared = math.fsum(spread[word] ** -0.5 for word in passage.stems & wanted)
        return shared / math.sqrt(len(passage.stems) + _LENGTH_OFFSET)

    return sorted((passage for passage in held if passage.stems & wanted), key=likeness, reverse=True)
