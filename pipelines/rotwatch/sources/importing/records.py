"""Streams the JSON objects in a file: JSON Lines, whole documents, the rows of Parquet, or OTLP's binary messages."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.fields import Record
from rotwatch.sources.adapters.spans import otlp_protobuf
from rotwatch.sources.importing import otlp_files

MAX_CHARS = 100_000_000
MAX_DEPTH = 200
_PACKABLE = (".json", ".jsonl", ".ndjson", ".pb", ".binpb", ".protobuf", ".otlp")
SUFFIXES = (*(plain + packed for plain in _PACKABLE for packed in ("", ".gz", ".zst")), ".parquet", ".eval")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_WRAPPERS = ("runs", "spans", "items", "data")
_NOT_BLANK = re.compile(r"[^\s\ufeff]")
_DECODER = json.JSONDecoder()


class RecordFile:
    """The records of one file. Reading goes on past a line that can't be read, and notes it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line = 0
        # What `line` counts.
        self.unit = "line"
        # The line and the cause, for each that was left out.
        self.broken: list[tuple[int, str]] = []
        # The line at which the file stops in mid-record, as one that is being written does.
        self.cut_at: int | None = None
        self.cut_text = ""

    def __iter__(self) -> Iterator[Record]:
        for value in self._values():
            yield from _unwrapped(value)

    def _values(self) -> Iterator[Any]:
        if self.path.suffix.lower() == ".parquet":
            for batch in pq.ParquetFile(self.path).iter_batches(batch_size=64):
                yield from batch.to_pylist()
            return
        with io.BufferedReader(self._bytes()) as content:
            yield from self._binary(content) if otlp_files.is_binary(content.peek()) else self._text(content)

    def _binary(self, content: IO[bytes]) -> Iterator[Any]:
        self.unit = "record"
        for self.line, message in enumerate(otlp_files.messages(content, MAX_CHARS), start=1):
            if message is None:
                self.cut_at = self.line
            elif message.startswith(b"{"):
                yield from self._parsed(message.decode(errors="surrogateescape") + "\n")
            else:
                try:
                    yield otlp_protobuf.decode(message)
                except ValueError as error:
                    self.broken.append((self.line, str(error)))

    def _text(self, content: IO[bytes]) -> Iterator[Any]:
        with io.TextIOWrapper(content, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = self._lines(file)
            opening = [line for _, line in zip(range(2), lines, strict=False)]
            if _is_document([text for _, text in opening]):
                yield from self._documents(opening, file)
                return
            for part in (opening, lines):
                for self.line, text in part:
                    yield from self._parsed(text)

    def _bytes(self) -> Any:
        suffix = self.path.suffix.lower()
        if suffix == ".zst":
            return pa.input_stream(self.path, compression="zstd")
        return gzip.open(self.path) if suffix == ".gz" else self.path.open("rb")

    def _lines(self, file: IO[str]) -> Iterator[tuple[int, str]]:
        for number, text in enumerate(iter(lambda: file.readline(MAX_CHARS + 1), ""), start=1):
            if len(text) > MAX_CHARS:
                raise RotwatchError(
                    f"line {number} is over the limit of {MAX_CHARS:,} characters. Export one run or span a line."
                )
            if not text.isspace():
                yield number, text

    def _parsed(self, text: str) -> Iterator[Any]:
        try:
            yield from _values_in(text)
        except RecursionError:
            self.broken.append((self.line, _TOO_DEEP))
        except ValueError as error:
            if text.endswith("\n"):
                self.broken.append((self.line, f"it is not JSON ({getattr(error, 'msg', error)})"))
            else:
                self.cut_at, self.cut_text = self.line, text

    def _documents(self, opening: list[tuple[int, str]], file: IO[str]) -> Iterator[Any]:
        text = "".join(line for _, line in opening) + file.read(MAX_CHARS)
        if len(text) > MAX_CHARS:
            raise RotwatchError(
                f"it is one JSON document of over {MAX_CHARS:,} characters. Export one run or span a line."
            )
        has_values = False
        try:
            for value in _values_in(text):
                has_values = True
                yield value
        except RecursionError:
            raise RotwatchError(f"{_TOO_DEEP}. Export it again.") from None
        except json.JSONDecodeError as error:
            line = error.lineno + opening[0][0] - 1
            if not has_values:
                raise RotwatchError(f"line {line} is not JSON ({error.msg}), or not UTF-8. Export it again.") from None
            if "\n" in text[error.pos :].strip():
                self.broken.append((line, f"it is not JSON ({error.msg}), and nothing after it was read"))
            else:
                self.cut_at = line


def _values_in(text: str) -> Iterator[Any]:
    """Yields each JSON value in a text. A line holds several where a writer resumed or files were joined."""
    position = 0
    while start := _NOT_BLANK.search(text, position):
        value, position = _DECODER.raw_decode(text, start.start())
        yield _shallow(value)


def _is_document(opening: list[str]) -> bool:
    """Whether values span lines. In JSON Lines even a broken first line is followed by one that begins a record."""
    if len(opening) < 2:
        return False
    line, following = (text.rstrip() for text in opening)
    if line.lstrip().startswith("[") and not line.endswith("]"):
        return True
    return not line.endswith(("}", "]")) and not (following.startswith("{") and len(following) > 1)


def _shallow(value: Any) -> Any:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return value
    raise RecursionError


def _unwrapped(value: Any) -> Iterator[Record]:
    """Yields the records in a list, or in the envelope of an API's answer."""
    if isinstance(value, list):
        for item in value:
            yield from _unwrapped(item)
    elif isinstance(value, dict) and value.keys() == {"result"} and isinstance(value["result"], dict):
        yield from _unwrapped(value["result"])
    elif isinstance(value, dict):
        wrapped = [] if "type" in value else [value[key] for key in _WRAPPERS if isinstance(value.get(key), list)]
        yield from _unwrapped(wrapped) if wrapped else [value]
