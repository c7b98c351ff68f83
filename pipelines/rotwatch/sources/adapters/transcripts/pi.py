"""Reads the sessions of the pi coding agent: a tree of entries, of which a prompt is one path from the root."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, as_time, first, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import cache_columns
from rotwatch.sources.adapters.transcripts.transcript import (
    InputMessage,
    ModelReply,
    ReplacedHistory,
    Thread,
    Transcript,
    with_calls_marked,
)
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, to_json

SOURCE = "pi"
_HARMLESS = ("thinking_level_change", "label", "session_info", "custom", "usage")
_COMPACTED = "The conversation history before this point was compacted into the following summary:\n\n<summary>\n"
_BRANCHED = "The following is a summary of a branch that this conversation came back from:\n\n<summary>\n"
# Before this day pi sent back the text of a reply that had broken off. A file does not name its release.
_DROPS_BROKEN_REPLIES = datetime(2026, 1, 19, tzinfo=UTC)
_FINISH_REASONS = {"toolUse": "tool_use", "aborted": "cancelled"}
_NO_PARENT = "an entry follows one that the file lacks; import the whole session"


def recognises(record: Record) -> bool:
    if record.get("type") == "session":
        return "id" in record and "cwd" in record
    return record.get("type") == "message" and "parentId" in record and isinstance(record.get("message"), dict)


def read(records: Iterable[Record]) -> RunBuilder:
    session = _PiSession()
    for record in records:
        session.read(record)
    return with_calls_marked(session.transcript.to_run(session.header))


@dataclass(eq=False)
class _Node:
    """An entry in the tree, with what it adds to a prompt."""

    line: Record
    parent: "_Node | None" = field(repr=False)
    said: InputMessage | ModelReply | None = None
    # For a compaction, the oldest entry that stays.
    first_kept: "_Node | None" = field(default=None, repr=False)

    def path(self) -> "list[_Node]":
        path = [self]
        while parent := path[-1].parent:
            path.append(parent)
        return path[::-1]


class _PiSession:
    def __init__(self) -> None:
        self.transcript = Transcript()
        self.header: Record = {"source": SOURCE}
        self._thread = Thread(columns={"start_missing": True})
        # Version 1 has no ids, and names an entry by its place in the file.
        self._nodes: dict[str | int, _Node] = {}
        self._lines = 0
        self._leaf: _Node | None = None
        self._model: Record = {}
        self._setup = _FixedPrompt([])
        self._unanswered: list[str] = []

    def read(self, line: Record) -> None:
        place, self._lines = self._lines, self._lines + 1
        sent_at = self.transcript.now
        if line.get("type") == "session":
            self._begin(line)
            return
        if (identity := as_text(line.get("id"))) in self._nodes:
            return
        self.header.setdefault("source_key", f"{identity}/{line.get('timestamp')}")
        self.transcript.tick(as_time(line.get("timestamp")))
        node = self._leaf = _Node(line, self._parent_of(line))
        self._nodes[place] = self._nodes[identity or place] = node
        # pi gives new ids to an old file that it opens, so they cannot name a call.
        self._take(node, {"external_id": f"{place}@{self.transcript.now}", "started_at": sent_at})

    def _begin(self, line: Record) -> None:
        session = str(line.get("id"))
        if self.header.setdefault("source_key", session) != session:
            raise ValueError("a second session begins here, and a file may hold only one")
        self.header["metadata"] = {"session": session}
        self._thread.columns |= {"start_missing": False, "thread_id": session}
        if (as_count(line.get("version")) or 1) > 3:
            self._note_unread("field", "version")

    def _parent_of(self, line: Record) -> _Node | None:
        """Returns an entry's parent, and begins a branch if that is not the last entry."""
        if "parentId" not in line:
            return self._leaf
        parent = self._nodes.get(str(line["parentId"]))
        if line["parentId"] and not parent:
            self.header["incomplete"] = _NO_PARENT
        if parent is not self._leaf:
            path = parent.path() if parent else []
            self._thread = self.transcript.branch(self._thread, self._rebuilt(path))
        return parent

    def _take(self, node: _Node, columns: Record) -> None:
        line, kind = node.line, node.line.get("type")
        if kind == "message":
            self._message(node, as_record(line.get("message")), columns)
        elif kind == "custom_message":
            self._add(node, InputMessage(_message("user", line.get("content"))))
        elif kind == "branch_summary":
            self._summariser(line, columns | {"purpose": "aside"})
            if summary := line.get("summary"):
                self._add(node, InputMessage(Message("user", f"{_BRANCHED}{summary}</summary>")))
        elif kind == "compaction":
            self._compact(node, columns)
        elif kind == "context_edit":
            self.transcript.add(self._thread, ReplacedHistory(self._rebuilt(node.path())))
        elif kind == "model_change":
            self._model = known({"provider": as_text(line.get("provider")), "model": as_text(line.get("modelId"))})
        elif kind not in _HARMLESS:
            self._note_unread("line", kind)

    def _message(self, node: _Node, message: Record, columns: Record) -> None:
        role, content = message.get("role"), message.get("content")
        if role == "assistant":
            self._reply(node, message, columns)
        elif role == "toolResult":
            result = _message("tool", content)._replace(tool_call_id=as_text(message.get("toolCallId")))
            self._add(node, InputMessage(result._replace(is_error=bool(message.get("isError")))))
        elif role in ("user", "custom", "hookMessage"):
            self._add(node, InputMessage(_message("user", content), by_user=role == "user"))
        elif role == "bashExecution":
            if not message.get("excludeFromContext"):
                self._add(node, InputMessage(Message("user", _command_as_text(message))))
        elif role == "system":
            self._setup = _FixedPrompt([*self._setup.patches, message])
        else:
            self._note_unread("line", f"message.{role}")

    def _reply(self, node: _Node, message: Record, columns: Record) -> None:
        reason, now = as_text(message.get("stopReason")), self.transcript.now
        reply = _message("assistant", message.get("content"))
        parts = [reply]
        if reason in ("error", "aborted"):
            columns["error"] = as_text(message.get("errorMessage")) or reason
            is_sent_back = reply.text and now and now < _DROPS_BROKEN_REPLIES
            parts = [reply._replace(tool_calls=None)] if is_sent_back else []
        self._model = known({key: as_text(message.get(key)) for key in ("provider", "model")})
        described = {
            "model": as_text(first(message, "responseModel", "model")),
            "response_id": as_text(message.get("responseId")),
            "finish_reason": reason and _FINISH_REASONS.get(reason, reason),
            "started_at": as_time(message.get("timestamp")),
            "ended_at": now,
        }
        self._add(
            node, ModelReply(parts, columns | self._model | known(described) | _usage(message), self._setup.fixed)
        )

    def _add(self, node: _Node, said: InputMessage | ModelReply) -> None:
        node.said = said
        for entry in _after_answers(self._unanswered, said):
            self.transcript.add(self._thread, entry)

    def _compact(self, node: _Node, columns: Record) -> None:
        line, path = node.line, node.path()
        index = as_count(line.get("firstKeptEntryIndex"))
        node.first_kept = self._nodes.get(str(line.get("firstKeptEntryId")) if index is None else index)
        if node.first_kept not in path:
            # pi then keeps nothing, though its summariser was not shown what it meant to keep.
            node.first_kept = node
            self._note_unread("field", "firstKeptEntryId")
        text = f"{_COMPACTED}{line.get('summary') or ''}\n</summary>"
        node.said = InputMessage(Message("user", text, columns["external_id"], is_summary=True))
        self._summariser(line, columns | {"purpose": "summary"})
        self.transcript.add(self._thread, ReplacedHistory(self._rebuilt(path)))

    def _summariser(self, line: Record, columns: Record) -> None:
        """Records the call behind a summary if its usage is given. Its prompt is not, nor an extension's model.

        It counts as one call, though pi may have made two.
        """
        if usage := _usage(line):
            model = {} if line.get("fromHook") else self._model
            columns = columns | model | usage | {"ended_at": self.transcript.now, "prompt_held": "part"}
            self.transcript.add(Thread(), ModelReply([Message("assistant", str(line.get("summary") or ""))], columns))

    def _rebuilt(self, path: list[_Node]) -> list[InputMessage | ModelReply]:
        """Goes to the end of a path, and gives the history there."""
        patches: list[Record] = []
        for node in path:
            if node.first_kept and node.line.get("systemMessage"):
                patches = [as_record(node.line["systemMessage"])]
            elif (message := as_record(node.line.get("message"))).get("role") == "system":
                patches.append(message)
        self._setup, self._unanswered = _FixedPrompt(patches), []
        if last := next((node for node in reversed(path) if node.first_kept), None):
            path = [last, *(node for node in path[path.index(last.first_kept or last) :] if not node.first_kept)]
        edits = {str(node.line.get("targetId")): node.line for node in path if node.line.get("type") == "context_edit"}
        kept = (_edited(node.said, edits.get(str(node.line.get("id")))) for node in path)
        return [entry for said in kept if said for entry in _after_answers(self._unanswered, said)]

    def _note_unread(self, kind: Literal["line", "field"], name: object) -> None:
        self.header["unread"] = unread.joined(self.header.get("unread"), unread.named(kind, [name]))


class _FixedPrompt:
    """The system prompt and the tools, which each system message patches."""

    def __init__(self, patches: list[Record]) -> None:
        self.patches = patches
        sections: Record = {}
        tools: Record = {}
        for patch in patches:
            sections |= as_record(patch.get("sections"))
            for tool in as_list(patch.get("toolsRemoved")):
                tools.pop(tool.get("name"), None)
            tools |= {tool.get("name"): tool for tool in as_list(patch.get("toolsAdded"))}
        texts = [*(_message("system", patch.get("content")).text for patch in patches), *sections.values()]
        fixed = {"system": "\n\n".join(filter(None, texts)), "tools": to_json([*tools.values()]) if tools else ""}
        self.fixed = {role: Message(role, text) for role, text in fixed.items() if text}


def _after_answers(unanswered: list[str], said: InputMessage | ModelReply) -> list[InputMessage | ModelReply]:
    """Gives an entry after the results that pi makes up for requests that got none, and updates `unanswered`."""
    message = said.message
    if message.role == "tool":
        unanswered[:] = [request for request in unanswered if request != message.tool_call_id]
        return [said]
    made_up = [
        InputMessage(Message("tool", "No result provided", tool_call_id=each, is_error=True)) for each in unanswered
    ]
    unanswered[:] = [request["id"] for request in message.requests()]
    return [*made_up, said]


def _edited(said: InputMessage | ModelReply | None, edit: Record | None) -> InputMessage | ModelReply | None:
    """Gives what a prompt holds of an entry, after any `context_edit` that names it."""
    if said is None or (isinstance(said, ModelReply) and not said.parts) or (edit and not edit.get("replacement")):
        return None
    if edit is None:
        return said
    old = said.message
    new = _message(old.role, as_record(edit["replacement"]).get("content"))
    return InputMessage(new._replace(tool_call_id=old.tool_call_id, is_error=old.is_error))


def _message(role: str, content: Any) -> Message:
    if isinstance(content, list):
        content = [each | {"type": "tool_call"} if each.get("type") == "toolCall" else each for each in content]
    return read_messages({"role": role, "content": content})[-1]


def _command_as_text(run: Record) -> str:
    """Gives a command that the user ran with `!`, as pi words it for the model."""
    text = f"Ran `{run.get('command')}`\n" + (f"```\n{run['output']}\n```" if run.get("output") else "(no output)")
    if run.get("cancelled"):
        text += "\n\n(command cancelled)"
    elif run.get("exitCode"):
        text += f"\n\nCommand exited with code {run['exitCode']}"
    if run.get("truncated") and run.get("fullOutputPath"):
        text += f"\n\n[Output truncated. Full output: {run['fullOutputPath']}]"
    return text


def _usage(holder: Record) -> Record:
    """Reads usage. pi counts cached tokens apart from `input`, whatever the provider."""
    usage = {key: as_count(value) for key, value in as_record(holder.get("usage")).items()}
    if not (prompt := sum(usage.get(key) or 0 for key in ("input", "cacheRead", "cacheWrite"))):
        return {}
    cache = cache_columns(usage.get("cacheRead"), usage.get("cacheWrite"), usage.get("cacheWrite1h"))
    replied = {"output_tokens": usage.get("output"), "reasoning_tokens": usage.get("reasoning")}
    return {"input_tokens": prompt} | cache | known(replied)
