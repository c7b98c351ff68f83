"""Finds a text in what a model was sent, however it was escaped or split into chunks."""

import re
import string
from bisect import bisect_left
from collections.abc import Iterable

_CODE_POINTS = re.compile(r"\\\\*(?:u[0-9a-fA-F]{4}(?:\\+u[0-9a-fA-F]{4})*|x[0-9a-f]{2})")
_ENTITY = re.compile(rb"&(?:amp;)*(?:amp|lt|gt|quot|apos|nbsp|#\w+);")
_ESCAPE = re.compile(rb"\\\\*[nrt]?")
_PUNCTUATION = (string.punctuation + string.whitespace).encode() + bytes(range(32))
# Any text is made of pieces shorter than this that are found somewhere.
_SHORTEST_PIECE = 16


def bare(text: str) -> bytes:
    """A text without ASCII punctuation and spacing, so that it is recognised after XML or JSON escaping."""
    if "\\" in text:
        text = _CODE_POINTS.sub(_characters, text)
    return _ESCAPE.sub(b"", _ENTITY.sub(b"", text.encode(errors="ignore"))).translate(None, _PUNCTUATION)


def _characters(escaped: re.Match[str]) -> str:
    units = "".join(code.zfill(4) for code in re.split(r"\\+[ux]", escaped[0])[1:])
    return bytes.fromhex(units).decode("utf-16-be", errors="ignore")


class Shown:
    """The texts that a summariser was given, in one call or in several."""

    def __init__(self, texts: Iterable[str], in_chunks: bool = False) -> None:
        self._text = b" ".join(map(bare, texts))
        self._in_chunks = in_chunks
        self._position = 0

    def holds(self, text: str, in_blocks: bool = False) -> bool:
        """`in_blocks` allows an image, thinking or a request to stand between the text's sentences."""
        return self._holds(bare(text)) or (
            in_blocks and all(self._holds(bare(sentence)) for sentence in re.split(r"[.?!:\n]", text))
        )

    def _holds(self, wanted: bytes) -> bool:
        # Messages are shown in order, so going on from the last one reads the prompt once.
        found = self._text.find(wanted, self._position)
        if found >= 0:
            self._position = found
        return found >= 0 or wanted in self._text or (self._in_chunks and self._holds_in_pieces(wanted))

    def _holds_in_pieces(self, wanted: bytes) -> bool:
        start = 0
        while start < len(wanted):
            end = self._end_of_piece(wanted, start)
            if end == start or (end - start < _SHORTEST_PIECE and start > 0 and end < len(wanted)):
                return False
            start = end
        return True

    def _end_of_piece(self, wanted: bytes, start: int) -> int:
        ends = range(start + 1, len(wanted) + 1)
        return start + bisect_left(ends, True, key=lambda end: wanted[start:end] not in self._text)
