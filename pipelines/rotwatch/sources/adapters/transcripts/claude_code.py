"""Claude Code's transcripts: one line for each block of a message, each naming the line before it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, as_time, first, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import read_usage
from rotwatch.sources.adapters.transcripts.transcript import (
    ClearedResults,
    InputMessage,
    ModelReply,
    ReplacedHistory,
    Thread,
    Transcript,
    unread_summary,
)
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, to_json

SOURCE = "claude-code"
_BOOKKEEPING = {"summary", "file-history-snapshot", "queue-operation"}
# The types of line, and subtypes of system line, that are read or are known not to change the prompt.
_KNOWN_LINES = {
    *_BOOKKEEPING,
    *("user", "assistant", "attachment", "progress", "compact_boundary", "microcompact_boundary", "last-prompt"),
    *("local_command", "stop_hook_summary", "away_summary", "turn_duration", "api_error", "informational"),
    *("file-history-delta", "attribution-snapshot", "task-summary", "content-replacement"),
}
_LABEL_CHARS = 300
# What the harness writes in the user's name.
_NOTICE = re.compile(
    r"\s*(?:<(?:local-command|command-|bash-|system-reminder|task-notification|user-prompt-submit)"
    r"|\[Request interrupted|Caveat: )"
)
# How a background task's record in the queue begins.
_TASK_RECORD = '{"task_id"'
# What stands before the words that a user gave in turning down a tool call, unless the harness wrote those too.
_REJECTION = re.compile(
    r"The user [^\n]{0,300}?(?:the user said|reason for the rejection):\s*+(?!The user wants to clarify)(?=\S)"
)


def recognises(record: Record) -> bool:
    kind = record.get("type")
    if not isinstance(kind, str):
        return False
    is_message = kind in ("user", "assistant") and isinstance(record.get("message"), dict)
    return is_message or kind in _BOOKKEEPING or "sessionId" in record or "parentUuid" in record


def read(records: Iterable[Record]) -> RunBuilder:
    session = _ClaudeCodeSession()
    for record in records:
        session.read(record)
    return session.transcript.to_run(session.header)


class _ClaudeCodeSession:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self.header: Record = {"source": SOURCE}
        self._main: Thread | None = None
        self._subagents: dict[str | None, Thread] = {}
        # A line's uuid -> its thread, and how many entries that had after the line.
        self._places: dict[str | None, tuple[Thread, int]] = {}
        self._replies: dict[str, ModelReply] = {}
        # An agent (None for the main one) -> the parts of its latest snapshot, its replaced results, and its replies.
        self._fixed: dict[str | None, dict[str, Message]] = defaultdict(dict)
        self._replacements: dict[str | None, dict[str, str]] = defaultdict(dict)
        self._replies_of: dict[str | None, list[ModelReply]] = defaultdict(list)
        self._awaiting_summary: dict[Thread, ReplacedHistory] = {}
        # What the user typed while the agent worked: still waiting, and taken for the next call.
        self._queued: list[str] = []
        self._taken: list[str] = []

    def read(self, line: Record) -> None:
        uuid, kind = as_text(line.get("uuid")), line.get("type")
        message = as_record(line.get("message"))
        if kind == "queue-operation":
            self._queue(line.get("operation"), as_text(line.get("content")))
        elif kind == "content-replacement":
            self._replace_results(line)
        elif not message and _may_change_the_prompt(line):
            self._note_unread(line)
        if (uuid is None and not message) or (uuid and uuid in self._places):
            return
        time = as_time(line.get("timestamp"))
        if "source_key" not in self.header:
            self.header["source_key"] = f"{line.get('sessionId')}/{uuid or time}"
            self.header["metadata"] = known({"session": line.get("sessionId"), "agent": line.get("agentId")})
            self.header["versions"] = known({SOURCE: line.get("version")})
        thread = self._thread_of(line)
        sent_at = self.transcript.now
        self.transcript.tick(time)
        if kind == "assistant":
            self._reply(thread, line, message, {"started_at": sent_at or time})
        elif kind == "user":
            self._user(thread, line, message)
        elif message.get("role") in ("user", "assistant"):
            self.header["incomplete"] = f"a message stands in a line of the unknown type {str(kind)[:40]!r}"
        elif line.get("subtype") == "compact_boundary":
            self._compact(thread, line)
        elif line.get("subtype") == "microcompact_boundary":
            cleared = as_list(as_record(line.get("microcompactMetadata")).get("compactedToolIds"))
            self.transcript.add(thread, ClearedResults(set(map(str, cleared))))
        elif (attachment := as_record(line.get("attachment"))).get("type") == "queued_command":
            self._user(thread, line, {"content": attachment.get("prompt")})
        elif attachment.get("type") == "prompt_snapshot":
            self._snapshot(_agent_of(line), attachment)
        if uuid:
            self._places[uuid] = (thread, len(thread.entries))

    def _note_unread(self, line: Record) -> None:
        self.header["unread"] = unread.joined(self.header.get("unread"), unread.named("line", [_kind_of(line)]))

    def _replace_results(self, line: Record) -> None:
        """Notes the texts that stand for tool results in every later call, wherever in the file those results are."""
        records, agent = line.get("replacements"), as_text(line.get("agentId"))
        texts = {}
        for record in map(as_record, records if isinstance(records, list) else [None]):
            request, text = record.get("toolUseId"), record.get("replacement")
            if isinstance(request, str) and isinstance(text, str):
                texts[request] = text
            else:
                self._note_unread(line)
        # A new dict, since earlier replies hold the old one.
        self._replacements[agent] = self._replacements[agent] | texts

    def _queue(self, operation: object, text: str | None) -> None:
        """Tracks queued input: `dequeue` starts a turn, with its own line. `remove` joins this one, maybe with none."""
        if operation == "enqueue" and text and not _NOTICE.match(text) and not text.startswith(_TASK_RECORD):
            self._queued.append(text)
        elif operation == "popAll":
            self._queued.clear()
        elif operation in ("remove", "dequeue") and self._queued and (text is None or text in self._queued):
            oldest = self._queued.pop(self._queued.index(text) if text else 0)
            # The versions that name what they remove also log what they send.
            if operation == "remove" and text is None:
                self._taken.append(oldest)

    def _thread_of(self, line: Record) -> Thread:
        parent = as_text(first(line, "parentUuid", "logicalParentUuid"))
        place = self._places.get(parent)
        is_root = parent is None and "parentUuid" in line and line.get("subtype") != "compact_boundary"
        columns = {"thread_id": as_text(line.get("sessionId")), "start_missing": not is_root and place is None}
        if line.get("isSidechain"):
            agent = as_text(line.get("agentId"))
            if place and place[0].role == "subagent":
                return place[0]
            if is_root or agent not in self._subagents:
                self._subagents[agent] = Thread("subagent", self._main, columns | {"agent": agent})
            return self._subagents[agent]
        if self._main is None or (is_root and _is_typed(line)):
            self._main = Thread(columns=columns)
        elif place and _is_typed(line):
            thread, entries = place
            if thread is not self._main or any(isinstance(entry, ModelReply) for entry in thread.entries[entries:]):
                self._main = self.transcript.branch(thread, thread.history(entries))
        elif is_root:
            # A hook's line opens a new session, or interrupts this one. The next typed message shows which.
            return Thread(columns=columns)
        elif place and not place[0].entries and line.get("type") not in ("user", "assistant"):
            return place[0]
        return self._main

    def _reply(self, thread: Thread, line: Record, message: Record, columns: Record) -> None:
        if message.get("model") == "<synthetic>" or line.get("isApiErrorMessage"):
            return
        identity = str(message.get("id") or first(line, "requestId", "uuid") or len(self._replies))
        if identity not in self._replies:
            while self._taken and thread.role != "subagent":
                self.transcript.add(thread, InputMessage(Message("user", self._taken.pop(0)), by_user=True))
            agent = _agent_of(line)
            self._replies[identity] = ModelReply(
                [], columns | {"external_id": identity}, dict(self._fixed[agent]), self._replacements[agent]
            )
            self._replies_of[agent].append(self._replies[identity])
            self.transcript.add(thread, self._replies[identity])
        reply = self._replies[identity]
        reply.parts += read_messages({"role": "assistant", "content": message.get("content")})
        # Each line repeats the usage so far, so the last one stands.
        latest = {"model": as_text(message.get("model")), "finish_reason": as_text(message.get("stop_reason"))}
        latest |= read_usage(as_record(message.get("usage")))
        reply.columns = (reply.columns or {}) | known(latest | {"ended_at": self.transcript.now})

    def _user(self, thread: Thread, line: Record, message: Record) -> None:
        for part in read_messages({"role": "user", "content": message.get("content")}):
            if line.get("isCompactSummary"):
                if thread not in self._awaiting_summary:
                    self._compact(thread, line)
                summary = part._replace(is_summary=True, message_id=as_text(line.get("uuid")))
                self._awaiting_summary.pop(thread).history[0] = InputMessage(summary)
            elif part.role == "tool" and part.is_error and (notice := _REJECTION.match(part.text or "")):
                self._rejected(thread, part._replace(text=notice[0].rstrip()), notice.string[notice.end() :])
            else:
                by_user = part.role == "user" and not line.get("isMeta") and not _NOTICE.match(part.text or "")
                self.transcript.add(thread, InputMessage(part, by_user))
                self._taken = [text for text in self._taken if text != part.text]

    def _rejected(self, thread: Thread, result: Message, words: str) -> None:
        """Adds a rejected request's result, and once the user's words, which come with each parallel request."""
        said = InputMessage(Message("user", words), by_user=True)
        since_reply = takewhile(lambda entry: not isinstance(entry, ModelReply), reversed(thread.entries))
        is_new = said not in since_reply
        self.transcript.add(thread, InputMessage(result))
        if is_new:
            self.transcript.add(thread, said)

    def _snapshot(self, agent: str | None, snapshot: Record) -> None:
        """Notes a prompt's fixed parts. One may first be written after calls that were already sent it."""
        prompt = snapshot.get("systemPrompt")
        blocks = [snapshot.get("cliPrefix"), *(prompt if isinstance(prompt, list) else [prompt])]
        system = "\n\n".join(block for block in blocks if block and isinstance(block, str))
        tools = [_schema(as_record(tool)) for tool in as_list(snapshot.get("tools"))]
        for role, text in {"system": system, "tools": to_json(tools) if tools else ""}.items():
            if text:
                self._fixed[agent][role] = Message(role, text)
                for reply in self._replies_of[agent]:
                    reply.fixed.setdefault(role, self._fixed[agent][role])

    def _compact(self, thread: Thread, line: Record) -> None:
        replaced = ReplacedHistory([unread_summary(str(line.get("uuid")))])
        preserved = as_record(as_record(line.get("compactMetadata")).get("preservedSegment"))
        head, tail = (self._places.get(as_text(preserved.get(key))) for key in ("headUuid", "tailUuid"))
        if head and tail:
            kept = thread.entries[max(head[1] - 1, 0) : tail[1]]
            replaced.history += [entry for entry in kept if isinstance(entry, InputMessage | ModelReply)]
        self._awaiting_summary[thread] = replaced
        self.transcript.add(thread, replaced)


def _kind_of(line: Record) -> str:
    return str(line.get("subtype") or "informational" if line.get("type") == "system" else line.get("type"))


def _may_change_the_prompt(line: Record) -> bool:
    """Whether an unknown line may affect the prompt. Those that only label the session are short and flat."""
    if _kind_of(line) in _KNOWN_LINES:
        return False
    holds_more = any(
        isinstance(value, list | dict) or len(str(value)) > _LABEL_CHARS or re.search("(?i)tool_?use|uuid.", key)
        for key, value in line.items()
        if value
    )
    return holds_more or bool(re.search("compact|boundary|replace|snip|clear|truncat|collapse", _kind_of(line)))


def _agent_of(line: Record) -> str | None:
    return str(line.get("agentId")) if line.get("isSidechain") else None


def _schema(tool: Record) -> Record:
    """Returns a tool's schema. Its `schema` field is the tool as it was sent, or else its parameters."""
    schema = as_record(tool.get("schema"))
    described = {key: value for key, value in tool.items() if key != "schema"}
    return described | (schema if "input_schema" in schema or not schema else {"input_schema": schema})


def _is_typed(line: Record) -> bool:
    """Whether the line is a new turn, and not a tool's result: the results of parallel calls branch too."""
    content = as_record(line.get("message")).get("content")
    has_result = isinstance(content, list) and any(as_record(block).get("type") == "tool_result" for block in content)
    return line.get("type") == "user" and not (has_result or line.get("isCompactSummary") or line.get("isMeta"))
