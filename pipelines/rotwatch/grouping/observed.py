"""One run's trace, read back into objects."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rotwatch.trace.schema import Row
from rotwatch.trace.stretches import rebuilt_prompts
from rotwatch.wording import PINNED_FOR_THE_USER


@dataclass(eq=False, slots=True)
class Message:
    """Each distinct message is one object."""

    number: int
    role: str
    text: str
    tool_calls: str | None
    tool_call_id: str | None
    is_summary: bool
    server_summary: "Message | None" = None
    _requests: list[dict[str, Any]] | None = field(default=None, init=False)

    @property
    def requests(self) -> list[dict[str, Any]]:
        if self._requests is None:
            self._requests = json.loads(self.tool_calls) if self.tool_calls else []
        return self._requests

    @property
    def is_fixed(self) -> bool:
        """Whether it is put before the history at each call, and is no part of it."""
        return (self.role in ("system", "tools") and not self.is_summary) or self.is_pin

    @property
    def is_pin(self) -> bool:
        return self.role == "user" and self.text.startswith(PINNED_FOR_THE_USER)


@dataclass(eq=False)
class Scope:
    row: Row
    parent: "Scope | None"
    # What its graph's state began with, as its caller gave it or not, and what nodes were later seen to have added.
    opening: list[Message] = field(default_factory=list)
    from_caller: set[Message] = field(default_factory=set)
    state: list[Message] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return str(self.row["kind"])

    @cached_property
    def root(self) -> "Scope":
        """The outermost invocation around it. A chain may hold several, and catch what they raise."""
        scopes = list(self.outwards())
        return next((scope for scope in reversed(scopes) if scope.kind != "chain"), scopes[-1])

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


@dataclass(eq=False)
class Call:
    row: Row
    scope: Scope | None
    prompt: list[Message]
    reply: Message | None
    # What it sent, where the provider put a summary in its place before it answered.
    compacted: list[Message] = field(default_factory=list)
    # For a side call, what it stands beside. One beside a harness is left out of all reasoning about the others.
    side: Literal["harness", "loop"] | None = None
    number: int = field(init=False)

    def __post_init__(self) -> None:
        self.number = self.row["call"]

    @property
    def scopes(self) -> list[Scope]:
        return list(self.scope.outwards()) if self.scope else []

    @property
    def home(self) -> Scope | None:
        """The invocation that it belongs to. Calls in no graph, agent or tool may all be steps of one loop."""
        return next((scope for scope in self.scopes if scope.kind not in ("chain", "sequence")), None)

    @property
    def thread(self) -> str | None:
        return next((scope.row["thread_id"] for scope in self.scopes if scope.row["thread_id"]), None)

    @property
    def tools(self) -> Message | None:
        return self.prompt[0] if self.prompt and self.prompt[0].role == "tools" else None

    @property
    def system(self) -> str:
        """The first system message. A second one may be a summary."""
        return next((message.text for message in self.prompt[:2] if message.role == "system" and message.is_fixed), "")

    @cached_property
    def history(self) -> list[Message]:
        return [message for message in self.prompt if not message.is_fixed]

    @property
    def requests(self) -> list[dict[str, Any]]:
        return self.reply.requests if self.reply else []


class Handed(NamedTuple):
    scope: Scope | None
    # Each message with its source.
    messages: list[tuple[Message, str]]


@dataclass
class Run:
    messages: dict[int, Message]
    scopes: dict[int | None, Scope]
    calls: list[Call]
    # By the number of calls that had begun.
    handed: dict[int, list[Handed]]
    tool_runs: dict[int, list[Row]]


def read_run(tables: dict[str, list[Row]]) -> Run:
    """Each table's rows must be in the order of its key."""
    messages: dict[int, Message] = {}
    for row in tables["messages"]:
        fields = row["role"], row["text"] or "", row["tool_calls"], row["tool_call_id"], bool(row["is_summary"])
        messages[row["message"]] = Message(row["message"], *fields, messages.get(row["server_summary"]))
    scopes: dict[int | None, Scope] = {row["scope"]: Scope(row, None) for row in tables["scopes"]}
    for scope in scopes.values():
        scope.parent = scopes.get(scope.row["parent"])
    calls = [
        Call(row, scopes.get(row["scope"]), list(map(messages.__getitem__, prompt)), messages.get(row["reply"]))
        for row, prompt in zip(tables["calls"], rebuilt_prompts(tables["calls"], tables["prompts"]), strict=True)
    ]
    run = Run(messages, scopes, calls, defaultdict(list), defaultdict(list))
    for row in tables["inputs"]:
        at_once, holder = run.handed[row["after_call"]], scopes.get(row["scope"])
        if not at_once or at_once[-1].scope is not holder:
            at_once.append(Handed(holder, []))
        at_once[-1].messages.extend((messages[number], row["source"]) for number in row["messages"])
    for row in tables["tool_results"]:
        run.tool_runs[row["after_call"]].append(row)
    return run
