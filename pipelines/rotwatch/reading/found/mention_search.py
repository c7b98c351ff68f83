"""Searches a run of messages for a mention, in any of the ways that it may be written."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from rotwatch.reading.found.mentions import PATH, Mention
from rotwatch.reading.numerals import Amount, parse_numeral

MAX_TRIES = 200  # places at which one spelling is examined
_NUMERAL = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?")
_FOLDER_END = re.compile(r"\w\w/")
_ESCAPED = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})$")
_LABEL_REACH = 40


class Place(NamedTuple):
    message: int
    start: int
    text: str


class MentionSearch:
    def __init__(self, messages: Iterable[tuple[int, str]]) -> None:
        listed = list(messages)
        self._messages = [message for message, _ in listed]
        self._starts = [0, *accumulate(len(text) + 1 for _, text in listed)]
        self.text = "\n".join(text for _, text in listed)

    def find(self, mention: Mention, rounded: bool = False, digits: int = 3) -> Place | None:
        """The first place that has it. `rounded` also accepts a number of which the mention is a rounding.

        A number with fewer than `digits` digits turns up by chance, so it counts only near a word of its label.
        """
        spans = self._numbers(mention, mention.amount, rounded, digits) if mention.amount else self._names(mention)
        for start, end in spans:
            index = bisect_right(self._starts, start) - 1
            return Place(self._messages[index], start - self._starts[index], self.text[start:end])
        return None

    def _occurrences(self, needle: str) -> Iterator[int]:
        position = self.text.find(needle)
        while position >= 0:
            yield position
            position = self.text.find(needle, position + 1)

    def _names(self, mention: Mention) -> Iterator[tuple[int, int]]:
        name, folder = mention.value, ""
        if mention.kind == PATH:
            name = name.rpartition("/")[2] if "." in name.rpartition("/")[2] else "/".join(name.split("/")[-2:])
            folder = mention.value.removesuffix(name)[-3:]
            folder = folder if _FOLDER_END.match(folder) else ""
        elif re.fullmatch(r"[0-9a-f]{8,40}", name):
            name = name[:7]  # a commit goes by its first digits
        for start in islice(self._occurrences(name), MAX_TRIES):
            end = start + len(name)
            before, after = self.text[max(start - 1, 0) : start], self.text[end : end + 1]
            is_cut = _is_word(after) and mention.value.endswith(name) and not re.fullmatch(r"[0-9a-f]{7}", name)
            if is_cut or (_is_word(before) and not _ESCAPED.search(self.text, max(start - 6, 0), start)):
                continue
            if mention.kind == PATH:
                # Many files share a name, and most are told apart by their folder alone.
                if (
                    folder
                    and _FOLDER_END.match(self.text, max(start - 3, 0), start)
                    and not self.text.endswith(folder, 0, start)
                ):
                    continue
                written = re.split(r"[^\w./~@+-]", self.text[max(start - 200, 0) : start])[-1] + name
                if not same_file(written, mention.value):
                    continue
                start = end - len(written)
            yield start, end

    def _numbers(self, mention: Mention, amount: Amount, rounded: bool, digits: int) -> Iterator[tuple[int, int]]:
        decimals = len(mention.value.partition(".")[2])
        sizes = [amount.number, max(amount.number - amount.step, 0)] if rounded else [amount.number]
        is_short = len(re.sub(r"\D", "", mention.value).lstrip("0")) < digits
        for size in sizes:
            whole, point, fraction = f"{size:.{decimals}f}".partition(".")
            needle = (whole[-3:] + point + fraction.rstrip("0")).removesuffix(".")
            for position in islice(self._occurrences(needle), MAX_TRIES):
                numerals = _NUMERAL.finditer(self.text, max(position - 24, 0), position + 48)
                found = next((numeral for numeral in numerals if numeral.start() <= position < numeral.end()), None)
                other = parse_numeral(found[0]) if found else None
                if not (found and other) or abs(other.number - amount.number) > rounded * amount.step * 0.500001:
                    continue
                around = self.text[max(position - _LABEL_REACH, 0) : position + _LABEL_REACH].lower()
                if not is_short or any(word in around for word in mention.label.lower().split()[-2:]):
                    yield found.span()


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"


def same_file(one: str, other: str) -> bool:
    """Whether two spellings can be one file's: /repo/src/app.py, ./src/app.py, b/src/app.py and app.py can."""
    return _ends_with(one, other) or _ends_with(other, one)


def _ends_with(path: str, tail: str) -> bool:
    return f"/{path}".endswith("/" + re.sub(r"^(?:[.~]*/|[ab]/)+", "", tail))
