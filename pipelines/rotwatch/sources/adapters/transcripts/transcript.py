"""A coding agent's transcript lists each message once. This rebuilds the prompt of each call from that list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from rotwatch.sources.adapters.messages import merged
from rotwatch.trace import events
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row
from rotwatch.trace.stretches import rebuilt_prompts
from rotwatch.wording import shortened

# A prompt under this share of the one before, its replies aside, has lost something that the file does not show.
_SHRUNK = 0.8
_TITLE_WIDTH = 80


@dataclass
class InputMessage:
    """A message that no model call made. `by_user` is false for a tool's result and for the harness's own notes."""

    message: Message
    by_user: bool = False
    # What the tool gave, if the harness cut it to `message`, and whether the source only implies that cut.
    whole: Message | None = None
    cut_is_inferred: bool = False


@dataclass
class ModelReply:
    """What a model call returned, gathered from several lines. With no `columns` it is history, and not a call."""

    parts: list[Message] = field(default_factory=list)
    columns: Row | None = None
    # The system prompt and tool schemas that the call was sent, by role, where the transcript holds them.
    fixed: dict[str, Message] = field(default_factory=dict)
    # Tool call id -> the text that the call was sent in place of that result.
    replacements: dict[str, str] = field(default_factory=dict)

    @property
    def message(self) -> Message:
        return merged(self.parts)


@dataclass
class ReplacedHistory:
    """The history that a compaction left."""

    history: list[InputMessage | ModelReply]
    # The harness began again from its own notes, none of which stands for what left.
    is_reset: bool = False


@dataclass
class ClearedResults:
    """Tool results that the harness took out, with no word of what it left in their place."""

    tool_call_ids: set[str]


Entry = InputMessage | ModelReply | ReplacedHistory | ClearedResults


@dataclass(eq=False)
class Thread:
    role: str = "main"
    parent: "Thread | None" = None
    columns: Row = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)

    def history(self, entries: int | None = None) -> list[InputMessage | ModelReply]:
        """Returns the history after the first `entries` entries."""
        history: list[InputMessage | ModelReply] = []
        for entry in self.entries[:entries]:
            if isinstance(entry, ReplacedHistory):
                history = list(entry.history)
            elif not isinstance(entry, ClearedResults):
                history.append(entry)
        return history


def unread_summary(identity: str) -> InputMessage:
    return InputMessage(Message("user", None, message_id=identity, is_summary=True))


class Transcript:
    def __init__(self) -> None:
        self._order: list[tuple[Thread, Entry]] = []
        self.started_at: datetime | None = None
        self.now: datetime | None = None

    def tick(self, time: datetime | None) -> None:
        self.started_at = self.started_at or time
        self.now = time or self.now

    def add(self, thread: Thread, entry: Entry) -> None:
        thread.entries.append(entry)
        self._order.append((thread, entry))

    def branch(self, thread: Thread, history: Iterable[InputMessage | ModelReply]) -> Thread:
        """Starts a new conversation where the user went back to an earlier point, which loses nothing silently."""
        branch = Thread(thread.role, thread.parent, thread.columns)
        self.add(branch, ReplacedHistory(list(history)))
        return branch

    def to_run(self, header: Row) -> RunBuilder:
        run = RunBuilder({"status": "finished", "started_at": self.started_at, "ended_at": self.now} | header)
        writers: dict[Thread | None, _Writer] = {}
        for thread, entry in self._order:
            if thread not in writers:
                writers[thread] = _Writer(run, thread, writers.get(thread.parent))
            writers[thread].write(entry)
        run.put("runs", task=_title(entry for _, entry in self._order if isinstance(entry, InputMessage)))
        return run


def _title(inputs: Iterable[InputMessage]) -> str | None:
    """Returns the start of the user's first request, or else of what a slash command stood for.

    A message that opens with a tag is usually a program's, so it comes last.
    """
    starts = [
        (start.startswith("<"), not entry.by_user, place, start)
        for place, entry in enumerate(inputs)
        if entry.message.role == "user" and not entry.message.is_summary
        if (start := " ".join((entry.message.text or "")[:400].split()))
    ]
    return shortened(min(starts)[-1], _TITLE_WIDTH) if starts else None


class _Writer:
    def __init__(self, run: RunBuilder, thread: Thread, parent: "_Writer | None") -> None:
        self._run, self._thread, self._parent = run, thread, parent
        # Begun at the first call, since a transcript may hold threads that made none.
        self._scope: int | None = None
        # Tool call id -> the request, until it is answered.
        self._requests: dict[str | None, Row] = {}
        self._prompt: list[int] = []
        self._given: list[int] = []
        self._prompt_held = "history"

    def write(self, entry: Entry) -> None:
        if isinstance(entry, ReplacedHistory):
            self._prompt = [self._run.message(kept.message) for kept in entry.history]
            if not any(kept.message.role == "tool" for kept in entry.history):
                # Whatever was cleared has gone with the rest.
                self._prompt_held = "history"
            if entry.is_reset:
                self._given += self._prompt
            if self._scope is None:
                # A summary from before the first call is inherited.
                self._given = [
                    number
                    for number, kept in zip(self._prompt, entry.history, strict=True)
                    if kept.message.is_summary or (isinstance(kept, InputMessage) and kept.by_user)
                ]
        elif isinstance(entry, ClearedResults):
            self._prompt = self._rewritten(dict.fromkeys(entry.tool_call_ids))
            self._prompt_held = "unconfirmed"
        else:
            self._append(entry)

    def _append(self, entry: InputMessage | ModelReply) -> None:
        message = entry.message
        whole = entry.whole if isinstance(entry, InputMessage) else None
        if isinstance(entry, ModelReply) and entry.columns is not None:
            self._call(entry, entry.columns)
            if not entry.parts:
                return
        if request := self._requests.pop(message.tool_call_id, None) if message.role == "tool" else None:
            result = {"message": self._run.message(whole or message)}
            self._run.tool_run(events.ToolRun(self._scope, request["name"], request["args"], request["id"], result))
        elif self._scope:
            self._requests |= {request["id"]: request for request in message.requests()}
        # With no tool run to hold the whole result, nothing else would show the cut.
        if isinstance(entry, InputMessage) and whole and (entry.cut_is_inferred or not request):
            self._prompt_held = "unconfirmed"
        self._prompt.append(self._run.message(message))
        if isinstance(entry, InputMessage) and entry.by_user:
            self._given.append(self._prompt[-1])

    def _call(self, reply: ModelReply, columns: Row) -> None:
        if self._scope is None:
            self._scope = self._open_scope()
        self._run.hand(events.Handed(self._scope, self._given))
        prefix = [self._run.message(reply.fixed[role]) for role in ("tools", "system") if role in reply.fixed]
        prompt = self._rewritten(reply.replacements) if reply.replacements else self._prompt
        call = events.Call(self._scope, prefix + prompt, {"prompt_held": self._prompt_held, **columns})
        self._run.call(call, events.Reply(reply.message if reply.parts else None))
        self._given, self._prompt_held = [], "history"

    def _open_scope(self) -> int:
        parent = None
        if self._thread.role == "subagent":
            parent = self._run.scope(events.Scope("tool", self._parent._scope if self._parent else None))
        return self._run.scope(
            events.Scope("thread", parent, harness=self._run.header["source"], **self._thread.columns)
        )

    def _rewritten(self, texts: Mapping[str, str | None]) -> list[int]:
        """Gives the prompt with these texts as its results, by tool call id. A result that was cleared stays so."""
        prompt = []
        for row in (self._run.rows["messages"][(number,)] for number in self._prompt):
            if (request := row["tool_call_id"]) in texts and row["text"] is not None:
                prompt.append(self._run.message(Message("tool", texts[request], tool_call_id=request)))
            else:
                prompt.append(row["message"])
        return prompt


def with_calls_marked(run: RunBuilder) -> RunBuilder:
    """Marks the calls that broke off, and those whose count shows that a plugin shortened the prompt in flight."""
    calls = list(run.rows["calls"].values())
    stretches = ({"last_call": None} | row for row in run.rows["prompts"].values())
    before: list[int] = []
    model, least, replied = None, 0.0, 0
    for call, prompt in zip(calls, rebuilt_prompts(calls, stretches), strict=True):
        if call.get("error"):
            # A call that the user stopped, or that the chat went on from, fails no run.
            is_fatal = call is calls[-1] and call.get("finish_reason") != "cancelled"
            run.put("calls", call=call["call"], status="failed" if is_fatal else "unfinished")
        elif prompt and (tokens := call.get("input_tokens")):
            if prompt[: len(before)] != before or call.get("model") != model:
                least, replied = 0, 0
            if tokens < least:
                run.put("calls", call=call["call"], prompt_held="unconfirmed")
            # A provider may drop the thinking of earlier replies.
            before, model, least = prompt, call.get("model"), _SHRUNK * tokens - replied
            replied += call.get("output_tokens") or 0
    return run
