"""Cuts a tool's result into short excerpts, each with what says whose values it holds."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from rotwatch.adapters.fields import decoded
from rotwatch.reading.sentences import sentences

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
        if (text := _json(data)).strip('"') not in ("", "null", "[]", "{}") and f"={text}" not in label:
            yield Excerpt(f"{_json(key)}: {text}" if key else text, key, context)
    elif depth < _MOST_DEPTH and isinstance(data, list):
        for item in data:
            yield from _fields(item, key, context, label, depth + 1)
    elif depth < _MOST_DEPTH and isinstance(data, dict):
        plain = [name for name, value in data.items() if isinstance(value, str | int) and len(str(value)) <= 60]
        # A record in a list is most often named by its first field.
        names = [name for name in plain if _NAMING_KEY.search(name) or (depth and name == plain[0] and len(data) > 2)]
        naming = [f"{_json(name)}: {text}," for name in names if f"={(text := _json(data[name]))}" not in label]
        own = " ".join([context, f"{key}:" if key else "", *naming[:_MOST_NAMES]]).strip()
        for name, value in data.items():
            if (field := f"{_json(name)}: {_json(value)}," if name in names else "") in naming[:_MOST_NAMES]:
                yield Excerpt(field[:-1], name, " ".join(own.replace(field, "").split()))
            else:
                yield from _fields(value, name, own, label, depth + 1)


def _is_plain(data: Any) -> bool:
    if isinstance(data, list):
        return not any(isinstance(item, dict | list) for item in data) and len(_json(data)) <= LONGEST_EXCERPT
    return not isinstance(data, dict)


def _lines(text: str) -> Iterator[Excerpt]:
    for paragraph in re.split(r"\n\s*\n", text):
        lines = [line.strip() for line in paragraph.splitlines() if line.strip()]
        headers = {
            _shape(line): line for line in reversed(lines[:3]) if any(_shape(line)) and not re.search(r"\b\d", line)
        }
        title = lines[0] if lines and len(lines[0]) <= _LONGEST_LABEL else ""
        for line in lines:
            header = headers.get(_shape(line)) or title * bool(_LABELLED.match(line))
            context = f"“{header}”" if header and header != line and len(header) <= LONGEST_EXCERPT else ""
            parts = [line] if len(line) <= LONGEST_EXCERPT else [one.text for one in sentences(line)]
            yield from (Excerpt(f"“{part}”", "", context) for part in parts if len(part) <= LONGEST_EXCERPT)


def _shape(line: str) -> tuple[int, ...]:
    """Counts a line's separators, which a table's rows share with its header."""
    return tuple(map(line.count, _SEPARATORS))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
