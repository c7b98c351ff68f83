"""Codex's rollouts: the items of the Responses API, with events between them."""

import re
from collections.abc import Callable, Iterable
from math import ceil

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, as_time, known
from rotwatch.sources.adapters.messages import is_an_unknown_item, read_messages
from rotwatch.sources.adapters.payloads import read_usage
from rotwatch.sources.adapters.transcripts.transcript import (
    InputMessage,
    ModelReply,
    ReplacedHistory,
    Thread,
    Transcript,
    unread_summary,
)
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message

SOURCE = "codex"
_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_HARMLESS_LINES = (
    *("token_usage_record", "world_state", "security_risk_score"),
    *("inter_agent_communication_metadata", "realtime_item"),
)
# What the harness writes in the user's name.
_NOTICE = re.compile(r"\s*(?:<[a-z]+_[a-z_]+>|<skill>|# AGENTS\.md instructions|Warning: )")
# How Codex sizes a tool's output, and the room for headers that it adds to a turn's `truncation_policy`.
_BYTES_PER_TOKEN = 4
_ALLOWANCE = 1.2
_NO_PARENT = "it continues rollout {}, which was not read whole; import the two together"

# The files that may be the rollout of an id.
FindRollouts = Callable[[str], Iterable[Iterable[Record]]]


def recognises(record: Record) -> bool:
    return record.get("type") in _KINDS and isinstance(record.get("payload"), dict)


def read(records: Iterable[Record], find: FindRollouts) -> RunBuilder:
    rollout = _Rollout(find)
    for record in records:
        rollout.read(record)
    return rollout.to_run()


class _Rollout:
    def __init__(self, find: FindRollouts) -> None:
        self._find = find
        self._transcript = Transcript()
        self._header: Record = {"source": SOURCE}
        self._thread = Thread(columns={"start_missing": True})
        self._model: Record = {}
        self._instructions: list[InputMessage | ModelReply] = []
        # Every reply with the columns that it has if it is a call, and those that no count has closed yet.
        self._replies: list[tuple[ModelReply, Record]] = []
        self._uncounted: list[ModelReply] = []
        # The reply that takes further items. Early versions write its count before them.
        self._open: ModelReply | None = None
        self._last_count: object = None
        self._turn_limit: int | None = None

    def read(self, line: Record) -> None:
        kind, payload = line.get("type"), as_record(line.get("payload"))
        sent_at = self._transcript.now
        self._transcript.tick(as_time(line.get("timestamp")))
        if kind == "session_meta":
            self._begin(payload)
        elif kind == "turn_context":
            self._model |= known({"model": as_text(payload.get("model"))})
            self._turn_limit = _token_limit(as_record(payload.get("truncation_policy")))
        elif kind == "response_item":
            # In Codex's source, this field is `history_truncation_token_limit`.
            limit = as_count(as_record(line.get("metadata")).get("fallback_token_limit_override"))
            self._item(payload, {"started_at": sent_at}, limit)
        elif kind == "compacted":
            self._compact(payload)
        elif kind == "event_msg":
            self._event(payload)
        elif kind not in _HARMLESS_LINES:
            self._note_unread(kind)

    def to_run(self) -> RunBuilder:
        # A reply with no count was interrupted, unless the provider never counts or the file ends before its count.
        has_counts = any(reply.columns for reply, _ in self._replies)
        for number, (reply, columns) in enumerate(self._replies):
            if reply.columns or not has_counts or (self._uncounted and reply is self._uncounted[0]):
                identity = f"{number}@{columns['started_at']}"
                reply.columns = self._model | columns | (reply.columns or {}) | {"external_id": identity}
        windows = [reply.columns.get("model_window") or 0 for reply, _ in self._replies if reply.columns]
        self._header["context_window"] = max(windows, default=0) or None
        self._header.setdefault("source_key", str(self._transcript.started_at))
        return self._transcript.to_run(self._header)

    def _begin(self, meta: Record) -> None:
        # A fork's own header comes first, and then its parent's.
        if "source_key" not in self._header:
            self._header["source_key"] = str(meta.get("id") or self._transcript.started_at)
            self._header["metadata"] = known({"session": meta.get("id"), "forked_from": meta.get("forked_from_id")})
            self._header["versions"] = known({SOURCE: meta.get("cli_version")})
        if self._thread.columns["start_missing"] or len(self._thread.entries) > len(self._instructions):
            self._thread = Thread(columns={"start_missing": False, "thread_id": as_text(meta.get("id"))})
            self._model = known({"provider": as_text(meta.get("model_provider"))})
            text = as_text(as_record(meta.get("base_instructions")).get("text"))
            self._instructions = [InputMessage(Message("system", text))] if text else []
            self._uncounted = []
            for entry in self._instructions:
                self._transcript.add(self._thread, entry)
            if base := as_record(meta.get("history_base")):
                self._inherit(str(base.get("thread_id")), as_count(base.get("end_ordinal_exclusive")) or 0)

    def _inherit(self, rollout: str, end: int) -> None:
        """Takes another rollout's lines before the ordinal `end` as this one's history, but not as its calls."""
        parent = next(filter(None, (self._until(lines, end) for lines in self._find(rollout))), None)
        if gap := _NO_PARENT.format(rollout) if parent is None else parent._header.get("incomplete"):
            self._header["incomplete"] = gap
            self._thread.columns["start_missing"] = True
            self._model["prompt_held"] = "part"
        if parent:
            self._instructions = self._instructions or parent._instructions
            history = parent._thread.history()[len(parent._instructions) :]
            self._transcript.add(self._thread, ReplacedHistory([*self._instructions, *history]))
            self._model, self._last_count = parent._model | self._model, parent._last_count

    def _until(self, lines: Iterable[Record], end: int) -> "_Rollout | None":
        """Reads a rollout up to the ordinal `end`. Returns None if the lines do not lead up to it."""
        parent, ordinal = _Rollout(self._find), -1
        for line in lines:
            base = as_record(as_record(line.get("payload")).get("history_base")) if ordinal < 0 else {}
            ordinal = (as_count(base.get("end_ordinal_exclusive")) or 0) if base else ordinal + 1
            ordinal = max(as_count(line.get("ordinal")) or 0, ordinal)
            if ordinal < end:
                parent.read(line)
            if ordinal >= end - 1:
                return parent if "source_key" in parent._header else None
        return None

    def _note_unread(self, kind: object) -> None:
        self._header["unread"] = unread.joined(self._header.get("unread"), unread.named("line", [kind]))

    def _item(self, item: Record, columns: Record, limit: int | None) -> None:
        if is_an_unknown_item(item):
            self._note_unread(item["type"])
        for message in read_messages(item):
            if message.role == "assistant":
                reply = self._open
                if not (reply and self._thread.entries and self._thread.entries[-1] is reply):
                    reply = self._open_reply(columns)
                reply.parts.append(message)
            else:
                said = self._result(item, message, limit) if message.role == "tool" else _said(message)
                self._transcript.add(self._thread, said)
                if said.by_user:
                    self._uncounted = []

    def _result(self, item: Record, whole: Message, own_limit: int | None) -> InputMessage:
        """Cuts a tool's output as Codex did. A rollout holds it whole, and an older one states only a turn's policy.

        A rollout that states neither a limit nor a policy shows no cut.
        """
        limit = self._turn_limit if own_limit is None else own_limit
        output = item.get("output")
        texts = [as_record(part).get("text") for part in output] if isinstance(output, list) else [whole.text]
        cut = None if limit is None else _cut([text for text in texts if text and isinstance(text, str)], limit)
        if cut is None:
            return InputMessage(whole)
        return InputMessage(whole._replace(text=cut), whole=whole, cut_is_inferred=own_limit is None)

    def _open_reply(self, columns: Record) -> ModelReply:
        reply = self._open = ModelReply()
        self._uncounted.append(reply)
        self._replies.append((reply, self._model | columns))
        self._transcript.add(self._thread, reply)
        return reply

    def _event(self, event: Record) -> None:
        info = as_record(event.get("info"))
        if window := as_count((info or event).get("model_context_window")):
            self._model["model_window"] = window
        if event.get("type") in ("task_started", "turn_aborted"):
            self._uncounted, self._open = [], None
        elif event.get("type") == "thread_rolled_back":
            self._roll_back(as_count(event.get("num_turns")) or 0)
        elif event.get("type") == "token_count" and info:
            given = as_record(info.get("last_token_usage"))
            usage = read_usage(given)
            # A count that cannot be read still shows that the reply before it was a call.
            is_unreadable = bool(self._uncounted) and given.get("input_tokens", 0) != 0
            count = info.get("total_token_usage") or usage
            if (usage or is_unreadable) and count != self._last_count:
                self._open = None if self._uncounted else self._open_reply({"started_at": self._transcript.now})
                # Where results were written between one reply's requests, the first part stands for the call.
                self._uncounted[0].columns = self._model | usage | {"ended_at": self._transcript.now}
                self._uncounted = []
            self._last_count = count

    def _compact(self, compacted: Record) -> None:
        """Adds a compaction. The `context_compacted` event that follows marks the same one."""
        identity = f"compaction-{len(self._thread.entries)}"
        text = as_text(compacted.get("message"))
        items = as_list(compacted.get("replacement_history"))
        messages = [message for item in items for message in read_messages(as_record(item))]
        kept: list[InputMessage | ModelReply] = [
            _said(message) for message in messages if message.server_summary is None
        ]
        if compacted.get("replacement_history") is None:
            kept = [entry for entry in self._thread.history() if isinstance(entry, InputMessage) and entry.by_user]
        is_reset = not text and _is_a_reset(compacted.get("replacement_history"), messages)
        if text:
            kept = [entry for entry in kept if (entry.message.role, entry.message.text) != ("user", text)]
            kept.append(InputMessage(Message("user", text, identity, is_summary=True)))
        elif not is_reset:
            kept.append(unread_summary(identity))
        self._transcript.add(self._thread, ReplacedHistory([*self._instructions, *kept], is_reset))
        self._uncounted = []

    def _roll_back(self, turns: int) -> None:
        history = self._thread.history()
        starts = [at for at, entry in enumerate(history) if isinstance(entry, InputMessage) and entry.by_user]
        if turns and starts:
            self._thread = self._transcript.branch(self._thread, history[: starts[-min(turns, len(starts))]])
            self._uncounted = []


def _is_a_reset(items: object, messages: list[Message]) -> bool:
    """Whether a new history holds only the harness's own notes.

    A missing `compaction` item is no proof, since tools that publish rollouts strip it. The user's turns then remain.
    """
    is_all_read = isinstance(items, list) and len(items) == len(messages)
    return is_all_read and not any(message.role == "assistant" or _said(message).by_user for message in messages)


def _token_limit(policy: Record) -> int | None:
    limit = as_count(policy.get("limit"))
    return limit and ceil(limit * _ALLOWANCE / (_BYTES_PER_TOKEN if policy.get("mode") == "bytes" else 1))


def _cut(texts: list[str], tokens: int) -> str | None:
    """Keeps the texts that fit, then both ends of the next, and counts the rest. None if they all fit."""
    for at, text in enumerate(texts):
        data = text.encode(errors="replace")
        size = ceil(len(data) / _BYTES_PER_TOKEN)
        if size > tokens:
            half = tokens * _BYTES_PER_TOKEN // 2
            head, tail = (end.decode(errors="ignore") for end in (data[:half], data[len(data) - half :]))
            kept = [*texts[:at], f"{head}…{size - tokens} tokens truncated…{tail}"] if tokens else texts[:at]
            omitted = len(texts) - len(kept)
            return "".join(kept) + (f"[omitted {omitted} text items ...]" if omitted else "")
        tokens -= size
    return None


def _said(message: Message) -> InputMessage:
    return InputMessage(message, by_user=message.role == "user" and not _NOTICE.match(message.text or ""))
