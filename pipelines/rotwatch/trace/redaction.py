"""Takes out of a run's rows what must not be stored: what the user's `redact` removes, and then any credential."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from rotwatch import credentials
from rotwatch.trace.message import to_json
from rotwatch.trace.schema import Row, Tables

# The columns that can hold what a user or a model wrote.
_TEXT = {"text", "reasoning", "task", "error", "answer", "thread_id"}
_TEXT |= {"entity", "aliases", "qualifiers", "value", "unit", "instruction"}
_JSON = {"metadata", "arguments", "tool_calls"}
_WRITTEN = _TEXT | _JSON
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt\"'/]))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Redactor:
    """Applies `redact` to text as its writer meant it, and not as JSON or `repr` escaped it."""

    def __init__(self, redact: Callable[[str], str] | None = None, keep_secrets: bool = False) -> None:
        self.redact, self.keeps_secrets = redact, keep_secrets
        self._remembered: dict[str, str] = {}

    def row(self, values: Row) -> None:
        """Changes a row's columns in place. Only `redact` marks a message as redacted: a mask hides no evidence."""
        for column in _WRITTEN.intersection(values):
            if not (written := values[column]):
                continue
            kept = self._redacted_column(column, written) if self.redact else written
            if column == "text":
                values["is_redacted"] = bool(values.get("is_redacted")) or kept != written
            if column == "value" and kept != written:
                values["number"] = None
            values[column] = self.masked(kept)

    def mask_earlier(self, rows: Iterable[Row]) -> None:
        """Masks a secret in the rows that came before its context gave it away."""
        for row in rows if self._remembered else ():
            row.update({column: self.masked(row[column]) for column in _WRITTEN.intersection(row)})

    def redacted(self, value: Any) -> Any:
        """Applies `redact` to each key and value of JSON-like data."""
        if value is None or isinstance(value, bool) or self.redact is None:
            return value
        if isinstance(value, dict):
            return {self.redacted(key): self.redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redacted(item) for item in value]
        text = self._text(self.redact, str(value))
        return value if text == str(value) else text

    def masked(self, value: Any) -> Any:
        """Masks a text, or JSON-like data, in which a key may be what gives a secret away."""
        if self.keeps_secrets or not isinstance(value, str | list | dict):
            return value
        if isinstance(value, str):
            return credentials.mask(value, self._remembered)
        text = to_json(value)
        return value if (masked := self.masked(text)) == text else json.loads(masked)

    def _redacted_column(self, column: str, written: Any) -> Any:
        if column == "tool_calls":
            return to_json([call | {"args": self.redacted(call["args"])} for call in json.loads(written)])
        return to_json(self.redacted(json.loads(written))) if column in _JSON else self.redacted(written)

    def _text(self, redact: Callable[[str], str], text: str) -> str:
        text = _checked(redact(text))
        plain = _ESCAPE.sub(_unescaped, text)
        if plain == text or (redacted := _checked(redact(plain))) == plain:
            return text
        # The escapes hid something, as `\n` before a key hides the start of a word. JSON is to stay JSON.
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(text), dict | list):
                return to_json(self.redacted(data))
        return redacted


def without_secrets(trace: Tables) -> Tables:
    """Masks stored runs as they are read, since an older store, or one that keeps secrets, may hold some."""
    # Imported here, which spares a recorder its time.
    import pyarrow.compute as pc

    def masked(column: pa.ChunkedArray) -> pa.ChunkedArray:
        column = column.combine_chunks()
        suspect = pc.match_substring_regex(column, credentials.MAY_HOLD_A_SECRET).fill_null(False)
        texts = [credentials.mask(text) for text in column.filter(suspect).to_pylist()]
        return pc.replace_with_mask(column, suspect, pa.array(texts, column.type)) if texts else column

    messages = trace["messages"]
    was_shortened = pc.not_equal(messages["chars"], pc.utf8_length(messages["text"]))
    at = messages.schema.get_field_index("is_redacted")
    trace = trace | {"messages": messages.set_column(at, "is_redacted", pc.coalesce(messages[at], was_shortened))}
    return {
        name: pa.table(
            [
                masked(table[f.name]) if f.name in _WRITTEN and f.type == pa.string() else table[f.name]
                for f in table.schema
            ],
            schema=table.schema,
        )
        for name, table in trace.items()
    }


def _checked(redacted: object) -> str:
    if not isinstance(redacted, str):
        raise TypeError("redact must return a string")
    return redacted


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2])
