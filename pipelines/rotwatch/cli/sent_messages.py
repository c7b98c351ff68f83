"""Reads what a run's calls were sent, and which of it reached the model."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb

from rotwatch.judge.database import rows
from rotwatch.trace.schema import Row

_CALLS = """
    select
        calls.*,
        trace_calls.prompt_held,
        lag(call) over (partition by calls.conversation order by call) as previous_call
    from calls
    inner join trace_calls using (run_id, call)
    where run_id = ?
    order by call
"""
# The column of `calls` that holds the tokens of each role's messages.
_PARTS = {"tools": "schema", "system": "system", "assistant": "reply", "tool": "result"}
_FRAMING_CHARS = 16


class SentMessages:
    """A run's `calls` and `messages`, by number. A message's `content` is its text and the tools it asks for."""

    def __init__(self, db: duckdb.DuckDBPyConnection, run_id: str) -> None:
        self.calls = {call["call"]: call for call in rows(db, _CALLS, run_id)}
        self.messages = {
            row["message"]: row | {"content": _content(row)}
            for row in rows(db, "from trace_messages where run_id = ?", run_id)
        }
        self.stretches = rows(db, "from prompts where run_id = ? order by position", run_id)
        self.departures = rows(db, "from departures where run_id = ? order by call, message", run_id)
        self._deliveries: dict[int, list[Row]] = defaultdict(list)
        for row in rows(db, "from deliveries where run_id = ?", run_id):
            self._deliveries[row["message"]].append(row)

    def sent_in(self, call: Row) -> list[Row]:
        """Lists a call's messages in order, with their states. A role's tokens are shared among them by length."""
        sent: list[int] = [stretch["message"] for stretch in self.stretches if _covers(stretch, call)]
        sizes = [(number, *_size(self.messages[number])) for number in sent]
        totals: Counter[str] = Counter()
        for _, part, size in sizes:
            totals[part] += size
        return [
            {
                "message": number,
                "tokens": call[part] and round(call[part] * size / totals[part]),
                "state": self.state(number, call),
            }
            for number, part, size in sizes
        ]

    def state(self, message: int, call: Row) -> str | None:
        """Gives the message's state in `deliveries`, or None if the call did not send it or was not answered."""
        return next((row["state"] for row in self._deliveries[message] if _covers(row, call)), None)

    def calls_sending(self, message: int) -> list[int]:
        return sorted(
            {
                number
                for stretch in self.stretches
                if stretch["message"] == message
                for number in range(stretch["first_call"], stretch["last_call"] + 1)
                if number in self.calls and self.calls[number]["conversation"] == stretch["conversation"]
            }
        )


def _covers(series: Row, call: Row) -> bool:
    is_within = series["first_call"] <= call["call"] <= series["last_call"]
    return bool(is_within and series["conversation"] == call["conversation"])


def _size(message: Row) -> tuple[str, int]:
    part = "summary" if message["is_summary"] else _PARTS.get(message["role"], "user")
    chars = message["chars"] or len(message["text"] or "")
    return f"{part}_tokens", _FRAMING_CHARS + chars + len(message["tool_calls"] or "")


def _content(message: Row) -> str:
    requests = json.loads(message["tool_calls"] or "[]")
    lines = [f"{request.get('name')}({', '.join(_words(request.get('args')))})" for request in requests]
    return "\n".join(filter(None, [message["text"], *lines]))


def _words(value: Any, label: str = "") -> Iterator[str]:
    """Yields arguments as text with no JSON escapes, which a search would not see through."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _words(item, f"{label}.{key}" if label else key)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, label)
    elif value is not None:
        yield f"{label}={value}" if label else str(value)
