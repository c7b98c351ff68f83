"""Things worth remembering that can be told by their form alone: paths, URLs, tests, errors, identifiers, numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rotwatch.judge.reading import words
from rotwatch.judge.reading.numerals import Amount, parse_numeral
from rotwatch.judge.reading.searching import matches_with

NUMBER = "number"
PATH = "path"
ERROR = "error"

_EXTENSIONS = (
    "py|pyi|ipynb|js|jsx|mjs|ts|tsx|rs|go|java|kt|rb|php|c|h|cc|cpp|hpp|cs|swift|sh|sql|html|css|vue|md|rst|txt|json"
    "|jsonl|toml|yaml|yml|xml|ini|cfg|conf|env|lock|csv|tsv|parquet|log|pdf|png|svg"
)
_SEGMENT = r"[\w@+-]++(?:\.[\w@+-]++)*+"
# Each kind: a sign that every mention has, which is far quicker to look for, and its form. None has a space in it.
_FORMS: dict[str, tuple[re.Pattern[str], re.Pattern[str]]] = {
    "url": (
        re.compile("://"),
        re.compile(r"\b(?:https?|s3|gs|postgres(?:ql)?|redis|ssh)://[^\s<>\"'`()\[\]{}\\|]{0,300}[\w/]"),
    ),
    "test": (
        re.compile("est[_A-Z]"),
        re.compile(r"(?<![\w/])(?:test_\w{1,120}+|Test[A-Z]\w{1,120}+)(?![/\w]|\.[a-z]{1,3}\b)"),
    ),
    ERROR: (
        re.compile(r"Error|Exception|Warning|ENO|ECONN|EACCES|SIG|E\d|S\d"),
        re.compile(
            r"\b(?:[A-Z]\w{1,80}(?:Error|Exception|Warning)|(?:TS|E|CS)\d{4}|ENO[A-Z]{3,}|ECONN[A-Z]+|EACCES"
            r"|SIG(?:SEGV|KILL|ABRT|TERM))\b"
        ),
    ),
    PATH: (
        re.compile(rf"/|\.(?:{_EXTENSIONS})"),
        re.compile(
            rf"(?<![\w/.:@+~<-])(?:(?:~|\.\.?)?(?:/\.?{_SEGMENT}){{2,30}}+"
            rf"|(?:\.{{0,2}}/)?(?:\.?{_SEGMENT}/){{0,30}}+[\w-]{{2,120}}+(?:\.[\w-]{{1,40}}){{0,3}}\.(?:{_EXTENSIONS})(?![\w(]))"
        ),
    ),
    "identifier": (
        re.compile(r"[A-Z_a-fv](?:(?<=_)|(?<=[a-z][A-Z])|(?<=[A-Z])-\d|(?<=[a-fv])-?\d|(?<=\d[a-f])|(?<=[a-f])-[a-f])"),
        re.compile(
            r"(?<![\w/.-])(?=[A-Za-z_]|\d++[a-f])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
            r"|(?=[a-f]{0,39}\d)(?=\d{0,39}[a-f])[0-9a-f]{7,40}|[A-Z]{2,10}-\d{2,10}|v\d+\.\d+\.\d+"
            r"|(?!test_)_?[A-Za-z][A-Za-z0-9]{0,60}+(?:_[A-Za-z0-9]{1,60}+){1,12}+"
            r"|(?!Test)[A-Za-z][a-z]{1,30}+(?:[A-Z][a-z]{2,30}+){1,8}+(?<!Error)(?<!Exception)(?<!Warning))"
            rf"(?![\w/]|\.(?:{_EXTENSIONS})\b|\\?[\"']\s?:)"
        ),
    ),
}
KINDS = (*_FORMS, NUMBER)
# A code such as E1101 is taken for an error only in a text that speaks of one.
_TROUBLES = ("Error", "Exception", "Warning", "error", "ENO", "ECONN", "EACCES", "SIG")

_DIGITS = r"(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?"
_NUMBER = re.compile(
    rf"(?<![\w.#/-])(?<!\d:)(?<!\d,(?=\d{{3}}(?!\d|\.\d)))-?{_DIGITS}(?![/_]|[.:-]\d|(?!ms|s\b|[kKMG]|x\b)[A-Za-z])"
)
_FIRST_DIGIT = re.compile(r"\d(?<![\w.]\d)")
_KEY_BEFORE = re.compile(r"(?:\w[\"'*`)]{0,2} ?[:=|,\t][*\"]{0,2}|\b(?:is|was|of|to|at|from|port))[ $~]{0,3}$")
_WORD = re.compile(r"[^\W\d_]\w+|\b(?:19|20)\d\d\b(?!\.\d)")
_WORD_AFTER = re.compile(r"%| ?([A-Za-z]{1,20})\b| \(((?:19|20)\d\d)\)")
_NOT_A_QUANTITY = re.compile(r"(?:\blines? |\.[a-z]{1,4}:|\b(?:offset|limit)\W{1,3})\d.?$|\D0\d$")
_ESCAPE = re.compile(r"\\\\|\\[nrt]|\\u[0-9a-fA-F]{4}")
_YEAR = re.compile(r"(?:19|20)\d\d")


class Mention(NamedTuple):
    kind: str
    value: str
    start: int
    label: str = ""
    amount: Amount | None = None
    computed: bool = False  # a change, a total or a count, which a summary may work out for itself


def mentions(text: str, kind: str) -> Iterator[Mention]:
    if "\\" in text:  # the t of an escaped tab is no part of the word after it
        text = _ESCAPE.sub(lambda found: " " * len(found[0]), text)
    if kind == NUMBER:
        yield from _numbers(text)
    elif kind != ERROR or any(map(text.__contains__, _TROUBLES)):
        for found in matches_with(*_FORMS[kind], text):
            if not found[0].startswith("/dev/"):
                yield Mention(kind, found[0], found.start())


def _numbers(text: str) -> Iterator[Mention]:
    """Yields the numbers with a key before them or a noun after, except years, list numbers and line numbers."""
    for found in matches_with(_FIRST_DIGIT, _NUMBER, text):
        if _YEAR.fullmatch(found[0]):
            continue
        start, amount = found.start(), parse_numeral(found[0].removeprefix("-"))
        before = text[max(start - 60, 0) : start].rpartition("\n")[2]
        after = _WORD_AFTER.match(text, found.end())
        noun = (after[1] or after[2] or "") if after and before.strip() else ""
        noun = "" if noun.lower() in words.FILLERS or noun in ("in", "and", "to", "for") else noun
        if not (amount and (noun or amount.step < 1 or _KEY_BEFORE.search(before[-12:]))):
            continue
        if _NOT_A_QUANTITY.search(before[-12:] + found[0][:2]):
            continue
        nearby = _WORD.findall(before)
        label = [*[word for word in nearby if word.lower() not in words.COMMON][-2:], noun]
        cues = {word.lower() for word in nearby[-3:]}
        computed = before.endswith(("+", ") = ")) or noun in words.COUNTED or not cues.isdisjoint(_COMPUTED)
        yield Mention(NUMBER, found[0], start, " ".join(label).strip(), amount, computed)


_COMPUTED = words.CHANGES | words.STATISTICS | {"by", "total", "up", "down"}
