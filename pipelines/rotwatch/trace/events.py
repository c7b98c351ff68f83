"""What every source is turned into. An event says what the source showed, and never what follows from it.

Messages and scopes are named by the numbers that `RunBuilder` gave them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rotwatch.trace.message import Message

# `thread`: the source lists one history, and every call in it is a step.
# `agent`: one invocation of a harness that keeps one history, and that says what it began with.
# `sequence`: calls that share one history, with no word of how it began.
# `group`: one invocation of a graph or of an agent of another framework, which may hold several histories.
# `tool`: one run of a tool.
# `chain`: any other outermost run. It says nothing of histories.
ScopeKind = Literal["thread", "agent", "sequence", "group", "tool", "chain"]


class Scope(NamedTuple):
    """A part of the source's tree of runs."""

    kind: ScopeKind
    parent: int | None = None
    agent: str | None = None
    harness: str | None = None
    thread_id: str | None = None
    start_missing: bool | None = None


class Handed(NamedTuple):
    """Messages that a scope was given. `source` is as in the `inputs` table."""

    scope: int | None
    messages: Sequence[int]
    source: Literal["caller", "checkpoint", "node", "argument", "summarizer"] = "caller"


class Call(NamedTuple):
    """A prompt was sent. `columns` are those of the `calls` table that the source can fill."""

    scope: int | None
    prompt: Sequence[int]
    columns: Mapping[str, Any] = {}
    node: str | None = None
    purpose: Literal["summary", "aside"] | None = None


class Reply(NamedTuple):
    """A call was answered, unless `columns` gives another status.

    A compaction that the provider announced is in the message's `server_summary`, or the column `server_cleared`.
    One that the harness announced is a message with `is_summary`, in the next prompt.
    """

    message: Message | None
    columns: Mapping[str, Any] = {}


class ToolRun(NamedTuple):
    """A tool was run. `columns` are those of the `tool_results` table: its result, error and times."""

    scope: int | None
    name: str | None
    arguments: Any
    tool_call_id: str | None
    columns: Mapping[str, Any] = {}
