"""One message, in a form that no harness or file format owns."""

import json
import re
from typing import Any, NamedTuple

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
_ANNOUNCES_SUMMARY = re.compile("summar", re.IGNORECASE)


class Message(NamedTuple):
    """A row of the `messages` table, except that the table keeps `server_summary` as a message of its own."""

    role: str
    text: str | None
    message_id: str | None = None
    tool_calls: str | None = None
    tool_call_id: str | None = None
    reasoning: str | None = None
    is_summary: bool = False
    is_error: bool = False
    attachments: int = 0
    # The text of the provider's own summary that a reply holds, which is empty if it is encrypted.
    server_summary: str | None = None
    unread: str | None = None

    def requests(self) -> list[dict[str, Any]]:
        """Returns the `id`, `name` and `args` of each tool that it asks for."""
        return list(json.loads(self.tool_calls)) if self.tool_calls else []

    def identity(self) -> tuple[object, ...]:
        """Returns a key that is equal for two messages that are the same one.

        Content decides, because LangChain gives a history that is kept as dicts new ids at every call.
        A possible summary keeps its id, because two fallbacks have the same text.
        """
        may_be_summary = self.is_summary or (self.role != "tool" and mentions_summary(self.text))
        return self if may_be_summary else self[:2] + self[3:]


def mentions_summary(text: str | None) -> bool:
    return text is not None and _ANNOUNCES_SUMMARY.search(text, 0, 200) is not None


def to_json(value: Any) -> str:
    """Returns compact JSON. Whatever JSON lacks a type for is written as its text."""
    return _ENCODER.encode(value)
