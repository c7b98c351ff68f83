"""Cuts a tool's result into short excerpts, each with what says whose values it holds."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from rotwatch.judge.reading.sentences import sentences
from rotwatch.sources.adapters.fields import decoded

LONGEST_EXCERPT = 240
_LONGEST_ARGUMENT, _LONGEST_LABEL = 160, 80
_NAMING_KEY = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:id|name|title|sku|unit|currency)$")
_MOST_NAMES = 3
_MOST_DEPTH = 20
# Such a line gives a value of whatever its paragraph is about.
_LABELLED = re.compile(r"[-*• ]*[^\W\d][\w ()#/-]{0,40}(?::|=|\.{3,}| {2,}) *\S")
_SEPARATORS = "|\t;,"


class Excerpt(NamedTuple):
    text: str
    # The key of a field, or nothing for a line of text.
    key: str
    # The fields that name its record, or the line that heads its table or paragraph.
    context: str


def as_arguments(arguments: Any) -> list[str]:
    """Writes each argument of a request as in a call, and leaves out the long ones."""
    pairs = arguments.items() if isinstance(arguments, dict) else ()
    return [f"{key}={text}" for key, value in pairs if len(text := _json(value)) <= _LONGEST_ARGUMENT]


def request_label(tool: str, arguments: Any) -> str:
    """Writes a request as a call, with as many of its first arguments as keep it short."""
    written = as_arguments(arguments)
    sizes = accumulate(map(len, written))
    return f"{tool}({', '.join(text for text, size in zip(written, sizes, strict=True) if size <= _LONGEST_LABEL)})"


def excerpts(result: str, label: str) -> Iterator[Excerpt]:
    """Gives each field of JSON, and each line of other text. `label` is the request, which need not be repeated."""
    data = decoded(result)
    return _lines(result) if isinstance(data, str) else _fields(data, "", "", label, 0)


def _fields(data: Any, key: str, context: str, label: str, depth: int) -> Iterator[Excerpt]:
    if isinstance(data, str) and (len(data) > LONGEST_EXCERPT or "\n" in data):
        yield from (line._replace(context=f"{context} {key}: {line.context}") for line in _lines(data))
    elif _is_plain(data):
        if (text := _json(data)).strip('"') not in ("", "null", "[]", "{}") and not _repeats(key, text, label):
            yield Excerpt(f"{_json(key)}: {text}" if key else text, key, context)
    elif depth < _MOST_DEPTH and isinstance(data, list):
        for item in data:
            yield from _fields(item, key, context, label, depth + 1)
    elif depth < _MOST_DEPTH and isinstance(data, dict):
        plain = [name for name, value in data.items() if isinstance(value, str | int) and len(str(value)) <= 60]
        # A record is most often named by its first field.
        names = [
            name for name in plain if _NAMING_KEY.search(name) or (name == plain[0] and _may_name(data, name, depth))
        ]
        naming = [f"{_json(name)}: {text}," for name in names if not _repeats(name, text := _json(data[name]), label)]
        own = " ".join([context, f"{key}:" if key else "", *naming[:_MOST_NAMES]]).strip()
        # A name comes last, since it needs no line of its own once it stands beside a value.
        for name, value in sorted(data.items(), key=lambda field: field[0] in names):
            if (field := f"{_json(name)}: {_json(value)}," if name in names else "") in naming[:_MOST_NAMES]:
                yield Excerpt(field[:-1], name, " ".join(own.replace(field, "").split()))
            else:
                yield from _fields(value, name, own, label, depth + 1)


def _repeats(key: str, value: str, label: str) -> bool:
    """Whether a field only gives back an argument. A number may equal another argument by chance."""
    argument = f"={value}" if value.startswith('"') else f"{key}={value}"
    return f"{argument}," in label or label.endswith(f"{argument})")


def _may_name(record: dict[str, Any], key: str, depth: int) -> bool:
    return len(record) > 1 and (isinstance(record[key], str) or (depth > 0 and len(record) > 2))


def _is_plain(data: Any) -> bool:
    if isinstance(data, list):
        return not any(isinstance(item, dict | list) for item in data) and len(_json(data)) <= LONGEST_EXCERPT
    return not isinstance(data, dict)


def _lines(text: str) -> Iterator[Excerpt]:
    for paragraph in re.split(r"\n\s*\n", text):
        written = [line.rstrip() for line in paragraph.splitlines() if line.strip()]
        shapes = [_shape(line) for line in written[:5]]
        # A header has no figure, and as many separators as a row below it.
        headers = {
            shape: line.strip()
            for line, shape in reversed(list(zip(written[:3], shapes, strict=False)))
            if any(shape) and shapes.count(shape) > 1 and not re.search(r"\b\d", line)
        }
        for line, title in zip(map(str.strip, written), _titles(written), strict=True):
            header = headers.get(_shape(line)) or title * bool(_LABELLED.match(line))
            context = f"“{header}”" if header and len(header) <= LONGEST_EXCERPT else ""
            parts = [line] if len(line) <= LONGEST_EXCERPT else [one.text for one in sentences(line)]
            yield from (
                Excerpt(f"“{part}”", "", context) for part in parts if len(part) <= LONGEST_EXCERPT and line != header
            )


def _titles(lines: list[str]) -> Iterator[str]:
    """Gives the line that each stands under: a less indented one, or else the first of its record."""
    # For each level that is open: its indentation, the first line of its record, and its latest line.
    levels: list[tuple[int, str, str]] = []
    for written in lines:
        line, indent = written.strip(), len(written) - len(written.lstrip())
        while levels and levels[-1][0] > indent:
            levels.pop()
        first = levels.pop()[1] if levels and levels[-1][0] == indent else line
        # A record ends where its first key comes again, or where a line has no key.
        if not _LABELLED.match(line) or line.partition(":")[0] == first.partition(":")[0]:
            first = line
        title = levels[-1][2] if levels else first * (first != line)
        yield title * (len(title) <= _LONGEST_LABEL)
        levels.append((indent, first, line))


def _shape(line: str) -> tuple[int, ...]:
    """Counts a line's separators, which a table's rows share with its header."""
    return tuple(map(line.count, _SEPARATORS))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
