"""Applies a user's `redact` function to text as its writer meant it, and not as JSON or `repr` escaped it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rotwatch.trace.message import to_json

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|([nrt\"'/]))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Redactor:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact

    def value(self, value: Any) -> Any:
        """Redacts each key and value of JSON-like data."""
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        text = self._text(str(value))
        return value if text == str(value) else text

    def _text(self, text: str) -> str:
        text = self._once(text)
        plain = _ESCAPE.sub(_unescaped, text)
        if plain == text or (redacted := self._once(plain)) == plain:
            return text
        # The escapes hid something, as `\n` before a key hides the start of a word. JSON is to stay JSON.
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(text), dict | list):
                return to_json(self.value(data))
        return redacted

    def _once(self, text: str) -> str:
        redacted = self._redact(text)
        if not isinstance(redacted, str):
            raise TypeError("redact must return a string")
        return redacted


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2])
