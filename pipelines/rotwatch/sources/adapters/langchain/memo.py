"""Remembers the number of each message, since an agent sends its whole history again at every step.

Middleware edits messages in place, so each is compared with a copy of what it held.
"""

from collections import deque
from collections.abc import Callable
from itertools import chain
from operator import attrgetter, is_
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from rotwatch.sources.adapters.langchain.messages import to_message
from rotwatch.trace.message import Message

_content = attrgetter("content")
# Comparing every old request at every step was a sixth of recording's cost. Only long ones can change a finding.
# So an edit to nothing but a short request goes unnoticed once it is no longer among the recent ones.
_RECENT_REQUESTS = 16
_LONG_REQUEST_CHARS = 200


def snapshot(value: Any) -> Any:
    """A copy of JSON-like data that shares its strings, so that comparing with it later is quick."""
    if isinstance(value, dict):
        return {key: snapshot(item) for key, item in value.items()}
    return [snapshot(item) for item in value] if isinstance(value, list) else value


class _Known(NamedTuple):
    # Kept so that no other message can take over its address.
    message: BaseMessage
    content: Any
    tool_calls: Any
    stored: Message
    number: int


class _Prompt:
    """The last prompt, laid out so that checking it for edits is quick. One edit has every message compared again."""

    def __init__(self) -> None:
        self.messages: list[BaseMessage] = []
        self.contents: list[Any] = []
        # Replies, each beside a copy of its tool calls.
        self.long_requests: list[tuple[Any, Any]] = []
        self.short_requests: deque[tuple[Any, Any]] = deque(maxlen=_RECENT_REQUESTS)
        self.numbers: list[int] = []

    def begins(self, messages: list[BaseMessage]) -> bool:
        return (
            len(messages) >= len(self.messages)
            and all(map(is_, messages, self.messages))
            and list(map(_content, self.messages)) == self.contents
            and all(reply.tool_calls == copy for reply, copy in chain(self.long_requests, self.short_requests))
        )

    def append(self, message: BaseMessage, known: _Known) -> None:
        self.messages.append(message)
        self.contents.append(known.content)
        self.numbers.append(known.number)
        if known.tool_calls is not None:
            is_long = len(known.stored.tool_calls or "") > _LONG_REQUEST_CHARS
            watched = self.long_requests if is_long else self.short_requests
            watched.append((message, known.tool_calls))


class MessageMemo:
    def __init__(self, number_of: Callable[[Message], int]) -> None:
        self._number_of = number_of
        self._known: dict[str | int, _Known] = {}
        self._last_prompt = _Prompt()
        # The replies of summarisers, and for each summary with no id, how many of them it held when it first came.
        self.written_summaries: list[str] = []
        self._writings_at_first: dict[str, int] = {}

    def number(self, message: BaseMessage) -> int:
        return self._look_up(message).number

    def read(self, message: BaseMessage) -> Message:
        return self._look_up(message).stored

    def prompt(self, messages: list[BaseMessage]) -> list[int]:
        if not self._last_prompt.begins(messages):
            self._last_prompt = _Prompt()
        for message in messages[len(self._last_prompt.messages) :]:
            self._last_prompt.append(message, self._look_up(message))
        return self._last_prompt.numbers.copy()

    def _look_up(self, message: BaseMessage) -> _Known:
        key, tool_calls = message.id or id(message), message.__dict__.get("tool_calls")
        known = self._known.get(key)
        if known is None or known.content != message.content or known.tool_calls != tool_calls:
            stored = to_message(message)
            if stored.is_summary and stored.message_id is None:
                stored = self._told_from_earlier_ones(stored)
            copies = snapshot(message.content), snapshot(tool_calls)
            known = self._known[key] = _Known(message, *copies, stored, self._number_of(stored))
        return known

    def _told_from_earlier_ones(self, summary: Message) -> Message:
        """Older LangChain gives a summary no id, so one that repeats the last word for word would not look new."""
        text = summary.text or ""
        writings = sum(written in text for written in self.written_summaries)
        repeats = writings - self._writings_at_first.setdefault(text, writings)
        return summary._replace(message_id=f"repeat {repeats}") if repeats else summary
