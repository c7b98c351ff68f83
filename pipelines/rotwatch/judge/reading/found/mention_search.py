"""Searches a run of messages for a mention, in any of the ways that it may be written."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from rotwatch.judge.reading.found.mentions import PATH, Mention
from rotwatch.judge.reading.numerals import Amount, parse_numeral
from rotwatch.judge.reading.searching import occurrences

MAX_TRIES = 200  # places at which one spelling is examined
# It opens with the digit, and only then looks behind, so that the search can skip to each digit.
_NUMERAL = re.compile(r"\d(?<![\w.]\d)(?:\d{0,2}(?:,\d{3})++(?!\d)|\d*+)(?:\.\d++)?")
_FOLDER_END = re.compile(r"\w\w/")
_ESCAPED = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4})$")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_NOT_IN_PATHS = re.compile(r"[^\w./~@+-]")
_RELATIVE = re.compile(r"^(?:[.~]*/|[ab]/)+")
_LABEL_REACH = 40
_LONGEST_EXACT = 1e15  # the digits of a larger number may be those of a list, which has no one reading

NumbersIn = Callable[[str], frozenset[float]]


class Place(NamedTuple):
    message: int
    start: int
    text: str


def numbers_in(text: str) -> frozenset[float]:
    return frozenset(map(float, " ".join(_NUMERAL.findall(text)).replace(",", "").split()))


class MentionSearch:
    """Searches messages for mentions. `numbers_in` indexes their numbers, which pays where most searches miss."""

    def __init__(self, messages: Sequence[int], texts: Sequence[str], numbers_in: NumbersIn | None = None) -> None:
        self._messages, self._texts, self._numbers_in = messages, texts, numbers_in
        self.text = "\n".join(texts)

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(text) + 1 for text in self._texts)]

    @cached_property
    def _listed(self) -> set[float] | None:
        return set[float]().union(*map(self._numbers_in, self._texts)) if self._numbers_in else None

    def find(self, mention: Mention, rounded: bool = False, digits: int = 3) -> Place | None:
        """Returns the first place that has a mention. `rounded` also accepts a number that rounds to it.

        A number with fewer than `digits` digits turns up by chance, so it counts only near a word of its label.
        """
        amount = mention.amount
        is_exact = amount and not rounded and amount.number < _LONGEST_EXACT
        if not self.text or (amount and is_exact and self._listed is not None and amount.number not in self._listed):
            return None
        spans = self._numbers(mention, amount, rounded, digits) if amount else self._names(mention)
        for start, end in spans:
            index = bisect_right(self._starts, start) - 1
            return Place(self._messages[index], start - self._starts[index], self.text[start:end])
        return None

    def _names(self, mention: Mention) -> Iterator[tuple[int, int]]:
        name, folder = mention.value, ""
        if mention.kind == PATH:
            name = name.rpartition("/")[2] if "." in name.rpartition("/")[2] else "/".join(name.split("/")[-2:])
            folder = mention.value.removesuffix(name)[-3:]
            folder = folder if _FOLDER_END.match(folder) else ""
        elif _COMMIT.fullmatch(name):
            name = name[:7]  # a commit goes by its first digits
        for start in islice(occurrences(self.text, name), MAX_TRIES):
            # Many files share a name, and most are told apart by their folder alone.
            is_elsewhere = folder and not self.text.endswith(folder, 0, start)
            if is_elsewhere and _FOLDER_END.match(self.text, max(start - 3, 0), start):
                continue
            end = start + len(name)
            before, after = self.text[max(start - 1, 0) : start], self.text[end : end + 1]
            is_cut = (
                _is_word(after) and mention.value.endswith(name) and not (len(name) == 7 and _COMMIT.fullmatch(name))
            )
            if is_cut or (_is_word(before) and not _ESCAPED.search(self.text, max(start - 6, 0), start)):
                continue
            if mention.kind == PATH:
                written = _NOT_IN_PATHS.split(self.text[max(start - 200, 0) : start])[-1] + name
                if not same_file(written, mention.value):
                    continue
                start = end - len(written)
            yield start, end

    def _numbers(self, mention: Mention, amount: Amount, rounded: bool, digits: int) -> Iterator[tuple[int, int]]:
        decimals = len(mention.value.partition(".")[2])
        sizes = [amount.number, max(amount.number - amount.step, 0)] if rounded else [amount.number]
        is_short = len("".join(filter(str.isdecimal, mention.value)).lstrip("0")) < digits
        cues = mention.label.lower().split()[-2:]
        for size in sizes:
            whole, point, fraction = f"{size:.{decimals}f}".partition(".")
            needle = (whole[-3:] + point + fraction.rstrip("0")).removesuffix(".")
            for position in islice(occurrences(self.text, needle), MAX_TRIES):
                around = self.text[max(position - _LABEL_REACH, 0) : position + _LABEL_REACH]
                if is_short and not any(map(around.lower().__contains__, cues)):
                    continue
                numerals = _NUMERAL.finditer(self.text, max(position - 24, 0), position + 48)
                found = next((numeral for numeral in numerals if numeral.start() <= position < numeral.end()), None)
                other = parse_numeral(found[0]) if found else None
                if found and other and abs(other.number - amount.number) <= rounded * amount.step * 0.500001:
                    yield found.span()


def _is_word(character: str) -> bool:
    return character.isalnum() or character == "_"


def same_file(one: str, other: str) -> bool:
    """Whether two spellings can be one file's: /repo/src/app.py, ./src/app.py, b/src/app.py and app.py can."""
    return _ends_with(one, other) or _ends_with(other, one)


def _ends_with(path: str, tail: str) -> bool:
    return f"/{path}".endswith("/" + _RELATIVE.sub("", tail))
