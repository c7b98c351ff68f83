"""Cuts a text into pieces short enough for an entailment model."""

import textwrap
from functools import lru_cache
from typing import NamedTuple

from rotwatch.reading.instructions.sentences import sentences, stems

_LONGEST = 500


class Passage(NamedTuple):
    text: str
    # The heading that it stands under, or the first row of its table.
    heading: str
    stems: set[str]


@lru_cache(maxsize=16)
def passages(text: str) -> list[Passage]:
    """Verbatim and in order, blocks of code too."""
    found: list[Passage] = []
    first_row = ""
    for sentence in sentences(text.replace("```", "\n")):
        heading = first_row if sentence.text.startswith("|") and first_row else sentence.heading
        first_row = (first_row or sentence.text) if sentence.text.startswith("|") else ""
        for piece in textwrap.wrap(sentence.text, _LONGEST, expand_tabs=False, replace_whitespace=False):
            found.append(Passage(piece, heading[:_LONGEST], stems(piece)))
    return found
