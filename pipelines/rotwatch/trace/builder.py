"""Writes one run's events as rows. The recorder and every importer write through this."""

import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

from rotwatch.trace.events import Call, Handed, Reply, Scope, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.rows import RunRows
from rotwatch.trace.schema import KEYS, Row
from rotwatch.trace.stretches import Lanes

_MOST_UNREAD = 50
_KEPT_ON_RESUMING = ("batch", "started_at", "incomplete", "unread")
_JSON = {"metadata", "arguments", "versions"}


class RunBuilder(RunRows):
    """Numbers a run's rows, stores each message once, and redacts. Not safe across threads.

    With no `redactor`, whoever commits the run must apply one.
    """

    def __init__(
        self,
        header: Row,
        *,
        count_tokens: Callable[[str], int] | None = None,
        redactor: Redactor | None = None,
    ) -> None:
        super().__init__(header.get("run_id") or uuid.uuid4().hex[:16])
        self.on_row: Callable[[str, Row], None] | None = None
        self.counts: Counter[str] = Counter()
        self._count_tokens = count_tokens
        self._redactor = redactor
        self._pool: dict[tuple[object, ...], int] = {}
        self._lanes = Lanes()
        self._resumed: dict[tuple[object, ...], int] = {}
        defaults: Row = {"arm": "default", "repeat": 1, "status": "unfinished", "source": "record"}
        defaults |= {"keeps_secrets": True} if redactor and redactor.keeps_secrets else {}
        self.put("runs", **defaults | {column: value for column, value in header.items() if value is not None})

    def resume(self, earlier: dict[str, list[Row]]) -> None:
        """Takes over the rows of a run that was cut off, before any of its own, and replaces that run."""
        [header] = earlier["runs"]
        self.put("runs", supersedes=header["run_id"], **{key: header[key] for key in _KEPT_ON_RESUMING if header[key]})
        for table in KEYS.keys() - {"runs"}:
            for row in earlier[table]:
                self.amend(table, row | {"run_id": self.run_id})
            self.counts[table] = len(earlier[table])
        self._lanes.first = max((call["lane"] for call in earlier["calls"]), default=0) + 1
        self._resumed = {_as_stored(row): row["message"] for row in earlier["messages"]}

    def scope(self, scope: Scope) -> int:
        return self.add("scopes", **scope._asdict())

    def hand(self, handed: Handed) -> None:
        if handed.messages:
            columns = {"scope": handed.scope, "messages": list(handed.messages), "source": handed.source}
            self.add("inputs", **columns, after_call=self.counts["calls"])

    def call(self, call: Call, reply: Reply | None = None) -> int:
        number, lane = self.counts["calls"] + 1, self._lanes.choose(call.prompt)
        ended, begun = self._lanes.lanes[lane].advance(number, call.prompt)
        for stretch in ended + begun:
            stretch["lane"] = lane
            self._keep("prompts", stretch)
        place = {"scope": call.scope, "node": call.node, "purpose": call.purpose, "lane": lane}
        self.add("calls", **{"status": "unfinished", "prompt_held": "whole", **place, **call.columns})
        if reply:
            self.reply(number, reply)
        return number

    def reply(self, call: int, reply: Reply) -> None:
        message = reply.message and self.message(reply.message)
        self._put("calls", {"call": call, "status": "answered", "reply": message, **reply.columns})

    def tool_run(self, run: ToolRun) -> int:
        request = {"name": run.name, "arguments": run.arguments, "tool_call_id": run.tool_call_id}
        return self.add("tool_results", scope=run.scope, after_call=self.counts["calls"], **request, **run.columns)

    def message(self, message: Message) -> int:
        """Returns the message's number, adding it if it is new."""
        identity = message.identity()
        number = self._pool.get(identity)
        if number is None:
            row = dict(zip(Message._fields, message, strict=True))
            if self._resumed and (number := self._resumed_number(row)):
                self._pool[identity] = number
                return number
            row["chars"] = None if message.text is None else len(message.text)
            if message.server_summary is not None:
                own_id = f"server-{self.counts['messages']}"
                summary = Message("assistant", message.server_summary or None, own_id, is_summary=True)
                row["server_summary"] = self.message(summary)
            if self._count_tokens:
                row["tokens"] = self._count_tokens(_as_rendered(message))
            number = row["message"] = self.counts["messages"] + 1
            self._put("messages", row)
            self._pool[identity] = self.counts["messages"] = number
        return number

    def declare_if_given(self, instructions: list[str]) -> None:
        """Declares instructions that bind this run only if it is given them."""
        declared = {row["instruction"] for row in self.rows["instructions"].values()}
        for instruction in instructions:
            if instruction not in declared:
                self.add("instructions", instruction=instruction, if_given=True)

    def note_unread(self, names: str | None) -> None:
        if names and names not in (noted := self.header.get("unread") or "").split():
            self.put("runs", unread=" ".join(dict.fromkeys([*noted.split(), *names.split()][:_MOST_UNREAD])))

    def put(self, table: str, **values: Any) -> None:
        """Sets columns of the row whose key is among `values`. JSON columns take Python values."""
        self._put(table, values)

    def add(self, table: str, **values: Any) -> int:
        """Appends a row and returns its number."""
        number = values[KEYS[table][0]] = self.counts[table] + 1
        self._put(table, values)
        self.counts[table] = number
        return number

    def _resumed_number(self, row: Row) -> int | None:
        """Returns a message's number in the run that was taken over, which holds its messages redacted."""
        stored = dict(row)
        if self._redactor:
            self._redactor.row(stored)
        return self._resumed.get(_as_stored(stored))

    def _put(self, table: str, values: Row) -> None:
        for column in _JSON.intersection(values):
            if values[column] is not None:
                values[column] = to_json(values[column])
        if self._redactor:
            self._redactor.row(values)
        for column, value in values.items():
            if type(value) is list or (type(value) is str and not value.isascii()):
                values[column] = _encodable(value)
        self._keep(table, values)

    def _keep(self, table: str, values: Row) -> None:
        self.amend(table, values)
        if self.on_row:
            self.on_row(table, values)


def _as_stored(row: Row) -> tuple[object, ...]:
    digest = row["message_id"] if row["text"] is None else None
    return digest, *(row[column] for column in ("role", "text", "tool_calls", "tool_call_id", "reasoning"))


def _as_rendered(message: Message) -> Any:
    """Returns a message's text as chat templates render it: with requests' names and arguments, and not their ids."""
    requests = (to_json({"name": call["name"], "arguments": call["args"]}) for call in message.requests())
    return _encodable("".join([message.text or "", *requests]))


def _encodable(value: Any) -> Any:
    """Replaces lone surrogates, which Python strings allow and Parquet does not."""
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
