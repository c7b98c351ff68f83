"""One run's trace, read back into objects."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from rotwatch.judge.reading.summaries.redaction import blinded
from rotwatch.judge.reading.summaries.rewrites import LABEL
from rotwatch.judge.reading.summaries.shown import search_key
from rotwatch.judge.reading.summaries.wording import asks_for_a_summary, without_thinking
from rotwatch.trace.schema import Row
from rotwatch.trace.stretches import rebuilt_prompts
from rotwatch.wording import PINNED_FOR_THE_USER


class ObservedMessage:
    """One distinct message. `key` and `content` are each a `search_key`, which rewrapping leaves as it is."""

    def __init__(self, row: Row, server_summary: "ObservedMessage | None") -> None:
        self.row, self.server_summary = row, server_summary
        self.number: int = row["message"]
        self.role: str = row["role"]
        self.text: str = row["text"] or ""
        self.tool_call_id: str | None = row["tool_call_id"]
        self.attachments: int = row["attachments"] or 0
        self.is_summary = bool(row["is_summary"])
        self.is_pin = self.role == "user" and self.text.startswith(PINNED_FOR_THE_USER)
        # Whether it is put before the history at each call, and is no part of it.
        self.is_fixed = (self.role in ("system", "tools") and not self.is_summary) or self.is_pin
        self.is_redacted = row["is_redacted"] or (
            row["is_redacted"] is None and row["chars"] not in (None, len(self.text))
        )
        # Whether redaction cut its text or masked it whole.
        self.is_blinded = False
        self.offload_path: str | None = None
        # Whether a summary is in it, though it may be more than that.
        self.holds_a_summary = self.is_summary
        self.requests: list[dict[str, Any]] = json.loads(row["tool_calls"]) if row["tool_calls"] else []

    @property
    def is_hidden(self) -> bool:
        return self.is_blinded or (self.row["text"] is None and not self.requests)

    @property
    def is_lookup(self) -> bool:
        return self.role == "tool" or bool(self.requests)

    @property
    def label(self) -> str:
        """The opening of its text. A loop that sends results as text opens each alike."""
        return self.text[:LABEL]

    @cached_property
    def key(self) -> bytes:
        """All that it holds, to be searched."""
        return b"" if self.is_blinded else search_key(self.text + (self.row["tool_calls"] or ""))

    @cached_property
    def content(self) -> bytes:
        """The text that has to survive. Thinking need not."""
        return search_key(without_thinking(self.text) if self.role == "assistant" else self.text)


@dataclass(eq=False)
class ObservedScope:
    row: Row
    parent: "ObservedScope | None" = None
    # Its rows of `inputs`, each with its messages as objects.
    inputs: list[Row] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return str(self.row["kind"])

    @property
    def keeps_one_history(self) -> bool:
        return self.kind in ("thread", "agent", "sequence")

    @cached_property
    def root(self) -> "ObservedScope":
        """The outermost invocation around it. A chain may hold several, and catch what they raise."""
        scopes = list(self.outwards())
        return next((scope for scope in reversed(scopes) if scope.kind != "chain"), scopes[-1])

    def outwards(self) -> Iterator["ObservedScope"]:
        scope: ObservedScope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def handed(self, *sources: str, before: int) -> list[ObservedMessage]:
        rows = (row for row in self.inputs if row["source"] in sources and row["after_call"] < before)
        return [message for row in rows for message in row["messages"]]


@dataclass(eq=False)
class ObservedCall:
    row: Row
    scope: ObservedScope | None
    prompt: list[ObservedMessage]
    reply: ObservedMessage | None
    number: int
    # What it sent, where the provider put a summary in its place before it answered.
    compacted: list[ObservedMessage] = field(default_factory=list)
    # The rows of the tools that ran for its reply.
    tool_runs: list[Row] = field(default_factory=list)
    # Set by `links`: the calls whose turns its prompt holds, the latest first, each with the message that holds it;
    # the one whose reply it goes on from; those that go on from its own; and the first to hold its reply at all.
    holds: "dict[ObservedCall, ObservedMessage]" = field(default_factory=dict)
    follows: "ObservedCall | None" = None
    followers: "list[ObservedCall]" = field(default_factory=list)
    taken_up_by: "ObservedCall | None" = None
    # Whether a later prompt is this one and one more message, with no reply between.
    is_added_to: bool = False
    # For a side call, what it stands beside. One beside a harness is left out of all reasoning about the others.
    side: Literal["harness", "loop"] | None = None
    conversation: "Conversation" = field(init=False)

    @cached_property
    def scopes(self) -> list[ObservedScope]:
        return list(self.scope.outwards()) if self.scope else []

    @cached_property
    def home(self) -> ObservedScope | None:
        """The invocation that it belongs to. Calls in no graph, agent or tool may all be steps of one loop."""
        return next((scope for scope in self.scopes if scope.kind not in ("chain", "sequence")), None)

    @property
    def node(self) -> str | None:
        """Its node in a graph of the user's own."""
        return None if self.scope and self.scope.kind == "agent" else self.row["node"]

    @property
    def thread(self) -> str | None:
        return next((scope.row["thread_id"] for scope in self.scopes if scope.row["thread_id"]), None)

    @property
    def state(self) -> list[ObservedMessage]:
        """The history that its graph held."""
        return self.scope.handed("caller", "checkpoint", "node", before=self.number) if self.scope else []

    @property
    def tools(self) -> ObservedMessage | None:
        return self.prompt[0] if self.prompt and self.prompt[0].role == "tools" else None

    @property
    def system(self) -> str:
        """The first system message. A second one may be a summary."""
        return next((message.text for message in self.prompt[:2] if message.role == "system" and message.is_fixed), "")

    @cached_property
    def history(self) -> list[ObservedMessage]:
        return [message for message in self.prompt if not message.is_fixed]

    @property
    def has_history(self) -> bool:
        return any(message.role in ("assistant", "tool") for message in self.prompt)

    @property
    def requests(self) -> list[dict[str, Any]]:
        return self.reply.requests if self.reply else []

    @property
    def asks_for_a_summary(self) -> bool:
        ends = (
            message
            for message in (*self.prompt[: 2 if self.tools else 1], *self.prompt[-1:])
            if message.role in ("system", "user")
        )
        return self.row["purpose"] == "summary" or any(asks_for_a_summary(message.text) for message in ends)

    @cached_property
    def sent(self) -> bytes:
        return b" ".join(message.key for message in self.prompt)

    @cached_property
    def positions(self) -> dict[ObservedMessage, int]:
        return {message: at for at, message in enumerate(self.prompt)}

    def extends(self, earlier: "ObservedCall") -> bool:
        return self.prompt[: len(earlier.prompt)] == earlier.prompt


@dataclass(eq=False)
class Conversation:
    role: str
    number: int = 0
    # The step of another conversation that it works for.
    parent: ObservedCall | None = None
    # Whether it may be an earlier conversation that lost its history.
    start_in_doubt: bool = False
    calls: list[ObservedCall] = field(default_factory=list)
    # Its last call with a reply, or else its first, and the user's latest words.
    turn: ObservedCall = field(init=False)
    request: ObservedMessage | None = None

    @property
    def last(self) -> ObservedCall:
        return self.calls[-1]

    @property
    def is_an_agents(self) -> bool:
        return self.role in ("main", "subagent")

    @property
    def is_midway(self) -> bool:
        """Whether its last reply asked for tools, so that it is not the user's turn."""
        return bool(self.turn.requests)

    def add(self, call: ObservedCall) -> None:
        if not (self.calls and self.is_midway):
            asked = (message for message in reversed(call.prompt) if message.role == "user" and not message.is_pin)
            self.request = next(asked, self.request)
        if call.reply or not self.calls:
            self.turn = call
        self.calls.append(call)
        call.conversation = self


@dataclass
class ObservedRun:
    messages: dict[int, ObservedMessage]
    scopes: dict[int | None, ObservedScope]
    calls: list[ObservedCall]
    tool_runs: list[Row]


def read_run(tables: dict[str, list[Row]]) -> ObservedRun:
    """Builds a run from its tables, whose rows must each be in the order of the table's key."""
    messages: dict[int, ObservedMessage] = {}
    for row in tables["messages"]:
        messages[row["message"]] = ObservedMessage(row, messages.get(row["server_summary"]))
    if any(message.is_redacted for message in messages.values()):
        texts = [message for message in messages.values() if message.role != "tools" and message.row["chars"]]
        for message, is_blinded in zip(
            texts, blinded([(m.text, m.row["chars"], m.is_redacted) for m in texts]), strict=True
        ):
            message.is_blinded = is_blinded
    scopes: dict[int | None, ObservedScope] = {row["scope"]: ObservedScope(row) for row in tables["scopes"]}
    for scope in scopes.values():
        scope.parent = scopes.get(scope.row["parent"])
    for row in tables["inputs"]:
        if row["scope"] in scopes:
            scopes[row["scope"]].inputs.append(row | {"messages": [messages[number] for number in row["messages"]]})
    calls = [
        ObservedCall(
            row,
            scopes.get(row["scope"]),
            list(map(messages.__getitem__, prompt)),
            messages.get(row["reply"]),
            row["call"],
        )
        for row, prompt in zip(tables["calls"], rebuilt_prompts(tables["calls"], tables["prompts"]), strict=True)
    ]
    return ObservedRun(messages, scopes, calls, tables["tool_results"])
