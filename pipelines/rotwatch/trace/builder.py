"""Collects one run's observations. The recorder and every importer write through this."""

import json
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import KEYS, SCHEMAS, Row, Tables, to_table

# The columns that can hold what a user or a model wrote.
_FREE_TEXT = {"task", "error", "answer", "thread_id", "text", "reasoning"}
_FREE_TEXT |= {"entity", "aliases", "qualifiers", "value", "unit"}
_JSON = {"metadata", "arguments", "versions"}


class RunRows:
    """A run's tables, as rows that later events can amend."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.rows: dict[str, dict[tuple[Any, ...], Row]] = {table: {} for table in SCHEMAS}

    def amend(self, table: str, values: Row) -> None:
        key = tuple(map(values.__getitem__, KEYS[table]))
        self.rows[table].setdefault(key, {"run_id": self.run_id}).update(values)

    @property
    def header(self) -> Row:
        return self.rows["runs"][()]

    def tables(self) -> Tables:
        last_calls = {call["conversation"]: call["call"] for call in self.rows["calls"].values()}
        rows = {table: list(keyed.values()) for table, keyed in self.rows.items()}
        # A stretch that nothing closed lasted to the conversation's final call.
        rows["prompts"] = [
            {"last_call": last_calls[stretch["conversation"]], **stretch}
            for stretch in rows["prompts"]
            if stretch["first_call"] <= last_calls.get(stretch["conversation"], 0)
        ]
        return {table: to_table(table, table_rows) for table, table_rows in rows.items()}


class RunBuilder(RunRows):
    """Numbers a run's rows, stores each message once, and redacts. Not safe across threads."""

    def __init__(
        self,
        header: Row,
        *,
        count_tokens: Callable[[str], int] | None = None,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        super().__init__(header.get("run_id") or uuid.uuid4().hex[:16])
        self.on_row: Callable[[str, Row], None] | None = None
        self.counts: Counter[str] = Counter()
        self._count_tokens = count_tokens
        self._redact = redact
        self._pool: dict[tuple[object, ...], int] = {}
        # Conversation -> its last prompt, the call since which each position has held its message, and that last call.
        self._last_prompts: dict[int, tuple[list[int], list[int], int]] = {}
        defaults = {"arm": "default", "repeat": 1, "status": "unfinished", "source": "record"}
        self.put("runs", **defaults | {column: value for column, value in header.items() if value is not None})

    def put(self, table: str, **values: Any) -> None:
        """Sets columns of the row whose key is among `values`. JSON columns take Python values."""
        self._put(table, values)

    def _put(self, table: str, values: Row) -> None:
        if self._redact:
            values |= {column: self._redacted(values[column]) for column in _FREE_TEXT.intersection(values)}
        for column in _JSON.intersection(values):
            value = values[column]
            if value is not None:
                redacts = self._redact and column != "versions"
                values[column] = to_json(self._redacted(json.loads(to_json(value))) if redacts else value)
        for column, value in values.items():
            if type(value) is list or (type(value) is str and not value.isascii()):
                values[column] = _encodable(value)
        self._keep(table, values)

    def _keep(self, table: str, values: Row) -> None:
        self.amend(table, values)
        if self.on_row:
            self.on_row(table, values)

    def add(self, table: str, **values: Any) -> int:
        """Appends a row and returns its number."""
        number = values[KEYS[table][0]] = self.counts[table] + 1
        self._put(table, values)
        self.counts[table] = number
        return number

    def message(self, message: Message) -> int:
        """The message's number, adding it if it is new."""
        identity = message.identity()
        number = self._pool.get(identity)
        if number is None:
            row = dict(zip(Message._fields, message, strict=True))
            row["chars"] = None if message.text is None else len(message.text)
            if self._redact or self._count_tokens:
                row |= self._redacted_and_counted(message)
            number = row["message"] = self.counts["messages"] + 1
            self._put("messages", row)
            self._pool[identity] = self.counts["messages"] = number
        return number

    def _redacted_and_counted(self, message: Message) -> Row:
        columns: Row = {}
        requests = json.loads(message.tool_calls or "[]")
        if requests and self._redact:
            columns["tool_calls"] = to_json([{**call, "args": self._redacted(call["args"])} for call in requests])
        if self._count_tokens:
            # Chat templates render a request's name and arguments, and not its id.
            rendered = "".join(to_json({"name": call["name"], "arguments": call["args"]}) for call in requests)
            columns["tokens"] = self._count_tokens(_encodable((message.text or "") + rendered))
        return columns

    def call(self, conversation: int, prompt: Sequence[int], **values: Any) -> int:
        """Adds a call that sent these messages, noting only how they differ from the conversation's last prompt."""
        call = self.counts["calls"] + 1
        before, first_calls, last_call = self._last_prompts.get(conversation, ([], [], 0))
        key = {"conversation": conversation}
        shared = range(min(len(before), len(prompt)))
        changed = [] if prompt[: len(before)] == before else [at for at in shared if prompt[at] != before[at]]
        for at in [*changed, *range(len(prompt), len(before))]:
            self._keep("prompts", {**key, "position": at, "first_call": first_calls[at], "last_call": last_call})
        del first_calls[len(prompt) :]
        for at in [*changed, *range(len(before), len(prompt))]:
            first_calls[at : at + 1] = [call]
            self._keep("prompts", {**key, "position": at, "first_call": call, "message": prompt[at]})
        self._last_prompts[conversation] = (list(prompt), first_calls, call)
        return self.add("calls", conversation=conversation, **{"status": "unfinished", "prompt_held": "whole"} | values)

    def hand(self, conversation: int, message: int, source: str) -> None:
        """Notes a message that the conversation's next call ought to send."""
        self.add("inputs", conversation=conversation, after_call=self.counts["calls"], message=message, source=source)

    def redacts(self, text: str) -> bool:
        return bool(self._redacted(text) != text)

    def _redacted(self, value: Any) -> Any:
        if self._redact is None or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self._redacted(key): self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        text = self._redact(str(value))
        if not isinstance(text, str):
            raise TypeError("redact must return a string")
        return value if text == str(value) else text


def _encodable(value: Any) -> Any:
    """Replaces lone surrogates, which Python strings allow and Parquet does not."""
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="replace").decode()
