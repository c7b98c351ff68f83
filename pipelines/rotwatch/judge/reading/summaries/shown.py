"""Finds a text in what a model was sent, however it was escaped or split into chunks."""

import re
import string
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

_CODE_POINTS = re.compile(r"\\\\*(?:u[0-9a-fA-F]{4}(?:\\+u[0-9a-fA-F]{4})*|x[0-9a-f]{2})")
_ENTITY = re.compile(rb"&(?:amp;)*(?:amp|lt|gt|quot|apos|nbsp|#\w+);")
_ESCAPE = re.compile(rb"\\\\*[nrt]?")
_PUNCTUATION = (string.punctuation + string.whitespace).encode() + bytes(range(32))
# A shorter text may be found in another by chance.
TELLING = 16


def search_key(text: str) -> bytes:
    """Strips a text of ASCII punctuation and spacing, so that it is recognised after XML or JSON escaping."""
    if "\\" in text:
        text = _CODE_POINTS.sub(_characters, text)
    return _ESCAPE.sub(b"", _ENTITY.sub(b"", text.encode(errors="ignore"))).translate(None, _PUNCTUATION)


def _characters(escaped: re.Match[str]) -> str:
    units = "".join(code.zfill(4) for code in re.split(r"\\+[ux]", escaped[0])[1:])
    return bytes.fromhex(units).decode("utf-16-be", errors="ignore")


class Shown:
    """Texts in the form of `search_key`, to be searched. They are `in_chunks` if one text may be split among them."""

    def __init__(self, keys: Sequence[bytes], in_chunks: bool = False) -> None:
        self._text, self._ends = b"".join(keys), list(accumulate(map(len, keys)))
        self._in_chunks, self._position = in_chunks, 0

    def index(self, wanted: bytes) -> int | None:
        """Returns the index of the text that holds `wanted`, or None."""
        # Messages are sought in order, so going on from the last one reads the texts once.
        found = self._text.find(wanted, self._position)
        found = found if found >= 0 else self._text.find(wanted, 0, self._position + len(wanted))
        self._position = self._position if found < 0 else found
        return None if found < 0 or not self._ends else bisect_right(self._ends, found)

    def holds(self, wanted: bytes) -> bool:
        return not wanted or self.index(wanted) is not None or (self._in_chunks and self._holds_in_pieces(wanted))

    def holds_each_sentence(self, text: str) -> bool:
        """Whether each of a text's sentences is held. An image, thinking or a request may stand between them."""
        return all(self.holds(search_key(sentence)) for sentence in re.split(r"[.?!:\n]", text))

    def longest_start(self, wanted: bytes) -> int:
        """Returns the length of the longest start of `wanted` that some text holds."""
        if wanted[:TELLING] not in self._text:
            return 0
        return bisect_left(range(1, len(wanted) + 1), True, key=lambda end: wanted[:end] not in self._text)

    def _holds_in_pieces(self, wanted: bytes) -> bool:
        # The first piece may be the short end of a chunk.
        start = self.longest_start(wanted) or max(end for end in range(TELLING) if wanted[:end] in self._text)
        while start < len(wanted) and (piece := self.longest_start(wanted[start:])):
            start += piece
        return 0 < start >= len(wanted)
