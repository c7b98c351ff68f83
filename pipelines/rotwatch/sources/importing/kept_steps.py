"""What the inbox keeps of a span: the step that it was read as, redacted. No other attribute reaches the disk."""

import re
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_time
from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.spans import otel
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.sources.adapters.spans.trees import LIBRARY_KEYS
from rotwatch.sources.importing.spool import Spool
from rotwatch.sources.importing.traces import SpooledTraces
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row

_MESSAGE = "\0message"
# A redacted text carries the length of the original, by which the checks size it, until its run is written.
_LENGTH = "\0redacted from "
_ONLY_MASKED = " by masks"
_STATE_KEYS = {"messages", "_summarization_event", "summary_message", "cutoff_index"}
_SESSION_KEYS = {"thread_id", "session_id", "conversation_id"}
_PLAIN_LABELS = (*LIBRARY_KEYS, "rotwatch_arm", "rotwatch_window", "rotwatch_trigger")
_CREDENTIAL_KEY = re.compile(r"header|authorization|cookie|api.?key|password|secret|(?:^|[\W_])token$|ur[li]$", re.I)
_CREDENTIAL_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s=?]*=[^\s'\"]*")
UNREAD = "a span of it could not be read or redacted; the server's log has the cause"


class StepKeeper:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def record(self, step: TraceStep) -> Record:
        labels = _without_credentials(step.metadata)
        plain = {key: labels.pop(key) for key in list(labels) if key.startswith(_PLAIN_LABELS) or key == "arm"}
        name = _CREDENTIAL_IN_ADDRESS.sub("", step.name)
        is_node = name == plain.get("langgraph_node")
        return {field.name: getattr(step, field.name) for field in fields(step) if field.name != "in_state"} | {
            "name": name if is_node else self._redacted(name),
            "error": step.error and self._redacted(_CREDENTIAL_IN_ADDRESS.sub("", step.error)),
            "metadata": plain | self._kept(labels, _SESSION_KEYS | {"rotwatch_task"}),
            "tools": self._redacted(_without_credentials(step.tools)),
            **{name: self._kept(getattr(step, name), _STATE_KEYS) for name in ("inputs", "output", "prompt", "reply")},
        }

    def _redacted(self, value: Any) -> Any:
        return self._redactor.masked(self._redactor.redacted(value))

    def _kept(self, value: Any, own_keys: set[str]) -> Any:
        if isinstance(value, Message):
            return {_MESSAGE: self._message(value)}
        if isinstance(value, list):
            return [self._kept(item, own_keys) for item in value]
        if isinstance(value, dict):
            return {
                key if key in own_keys else self._redacted(key): (
                    item if key == "cutoff_index" else self._kept(self._named(key, item), own_keys)
                )
                for key, item in value.items()
            }
        return self._redacted(value)

    def _named(self, key: Any, item: Any) -> Any:
        """Redacts a value with its key, since a key such as "password" may be all that gives it away."""
        return next(iter(self._redactor.masked({str(key): item}).values())) if isinstance(item, str) else item

    def _message(self, message: Message) -> Message:
        requests = [request | {"args": self._redacted(request["args"])} for request in message.requests()]
        return message._replace(
            text=self._text(message.text),
            server_summary=self._text(message.server_summary),
            reasoning=self._redacted(message.reasoning),
            tool_calls=to_json(requests) if requests else None,
        )

    def _text(self, text: str | None) -> str | None:
        redacted = text and self._redactor.redacted(text)
        if text is None or (kept := self._redactor.masked(redacted)) == text:
            return text
        return f"{kept}{_LENGTH}{len(text)}{_ONLY_MASKED * (redacted == text)}"


class KeptTraces(SpooledTraces):
    def __init__(self, spool: Spool, traces: Iterable[str]) -> None:
        super().__init__(spool)
        self._traces = traces

    def listed(self) -> list[tuple[str, str, list[str]]]:
        largest_first = sorted(self._traces, key=lambda trace: (-len(self.spool.ids(otel.SOURCE, trace)), trace))
        return [(otel.SOURCE, trace, ["OTLP"]) for trace in largest_first]

    def steps(self, source: str, trace: str, pool: MessagePool) -> tuple[list[TraceStep], Row]:
        return otel.with_nodes([_step(record, pool) for record in self.spool.records(source, trace)]), {}

    def run(self, source: str, key: str, traces: list[str]) -> tuple[RunBuilder, list[TraceStep]]:
        run, steps = super().run(source, key, traces)
        for row in list(run.rows["messages"].values()):
            text, mark, length = (row["text"] or "").rpartition(_LENGTH)
            if mark and (chars := length.removesuffix(_ONLY_MASKED)).isdecimal():
                run.put("messages", message=row["message"], text=text, chars=int(chars), is_redacted=chars == length)
        if any(step.error == UNREAD for step in steps):
            run.put("runs", incomplete=UNREAD)
        return run, steps


def _without_credentials(value: Any) -> Any:
    """Removes credentials from labels and tools: a remote tool has an address and headers, but a schema has none."""
    if isinstance(value, list):
        return list(map(_without_credentials, value))
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if not _CREDENTIAL_KEY.search(key)}
    return {key: item if key == "properties" else _without_credentials(item) for key, item in kept.items()}


def _step(record: Record, pool: MessagePool) -> TraceStep:
    del record["extra"]
    times = {name: as_time(record.get(name)) for name in ("started_at", "ended_at")}
    tools = pool.shared(record.pop("tools", None))
    return TraceStep(**{"parent_id": None, **_restored(record, pool), **times, "tools": tools})


def _restored(value: Any, pool: MessagePool) -> Any:
    if isinstance(value, list):
        return [_restored(item, pool) for item in value]
    if not isinstance(value, dict):
        return value
    if _MESSAGE in value:
        return pool.shared(Message(*value[_MESSAGE]))
    return {key: _restored(item, pool) for key, item in value.items()}
