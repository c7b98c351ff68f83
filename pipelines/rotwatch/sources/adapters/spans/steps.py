"""A trace as a tree of steps, which is what LangSmith's runs and OpenTelemetry's spans both are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_count, as_record
from rotwatch.sources.adapters.messages import MessagePool, fields_of
from rotwatch.sources.adapters.run_tree import Span
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row


@dataclass(eq=False, kw_only=True)
class TraceStep(Span):
    """One span of a trace. Its `kind` may also be `llm`, or `wrapper` for an SDK's span around a request's calls."""

    id: str
    parent_id: str | None
    started_at: datetime
    ended_at: datetime | None
    error: str | None = None
    parent: "TraceStep | None" = field(default=None, repr=False)
    # For a tool. A graph node's `output` is what it did to the state's summary.
    tool_call_id: str | None = None
    output: Any = None
    # For a model call. Where the trace holds only a stretch of the prompt, `prompt_offset` is where that begins.
    prompt: list[Message] = field(default_factory=list)
    prompt_held: str = "whole"
    prompt_offset: int | None = None
    instrumentor: str = ""
    lost_attributes: bool = False
    tools: Any = None
    reply: Message | None = None
    columns: Row = field(default_factory=dict)

    @property
    def response_id(self) -> str | None:
        return self.columns.get("response_id")

    def ancestors(self) -> Iterator["TraceStep"]:
        step = self.parent
        while step:
            yield step
            step = step.parent

    def call_columns(self) -> Row:
        status = "failed" if self.error else "answered" if self.ended_at else "unfinished"
        uses_tools = any(message and message.tool_calls for message in [self.reply, *self.prompt[-2:]])
        lacks_schemas = self.prompt_held == "whole" and uses_tools and not self.tools
        held = "part" if not self.prompt else "history" if lacks_schemas else self.prompt_held
        times = {"started_at": self.started_at, "ended_at": self.ended_at}
        return (
            {"prompt_held": held}
            | self.columns
            | times
            | {"status": status, "error": self.error, "external_id": self.id}
        )


def chain_inputs(inputs: Any, pool: MessagePool, is_root: bool) -> Any:
    """Keeps what matters of a chain's inputs: the messages in a graph's state, or the whole trace's arguments."""
    if isinstance(inputs, dict) and inputs.keys() == {"input"}:
        inputs = inputs["input"]
    if isinstance(inputs, list) and not is_root:
        return pool.messages(inputs)
    if not isinstance(inputs, dict) or "messages" not in inputs:
        return inputs if is_root and inputs else None
    return {"messages": pool.messages(inputs["messages"])} | summary_state(inputs, pool)


def summary_state(state: Record, pool: MessagePool) -> Record:
    """Returns the summary that Deep Agents keeps in a state, or in an update to one."""
    event = as_record(state.get("_summarization_event"))
    summary = pool.messages(event.get("summary_message"))
    cutoff = as_count(event.get("cutoff_index")) or 0
    return {"_summarization_event": {"summary_message": summary[0], "cutoff_index": cutoff}} if summary else {}


def tool_message(output: Any, pool: MessagePool) -> Message | None:
    """Returns the result in a LangChain tool's output, which may be a command that updates the graph's state."""
    if isinstance(output, list):
        return next(filter(None, (tool_message(item, pool) for item in reversed(output))), None)
    if not isinstance(output, dict):
        return None
    if "tool_call_id" in fields_of(output):
        return next((message for message in pool.messages(output) if message.role == "tool"), None)
    return tool_message([output[key] for key in ("output", "update", "messages") if key in output], pool)


def link(steps: list[TraceStep]) -> list[TraceStep]:
    """Sets each step's parent, and returns the steps whose parent the trace lacks."""
    by_id = {step.id: step for step in steps}
    for step in steps:
        step.parent = by_id.get(step.parent_id or "")
    return [step for step in steps if step.parent_id and not step.parent]


def in_order(steps: list[TraceStep]) -> list[TraceStep]:
    """Sorts the steps by their start. Where clocks tie or disagree, the tree decides."""
    children: dict[TraceStep | None, list[TraceStep]] = defaultdict(list)
    for step in sorted(steps, key=lambda step: (step.started_at, step.ended_at or step.started_at)):
        children[step.parent].append(step)
    timed: list[tuple[datetime, int, TraceStep]] = []
    pending = [(step, step.started_at) for step in reversed(children[None])]
    while pending:
        step, time = pending.pop()
        pending += [(child, max(time, child.started_at)) for child in reversed(children[step])]
        timed.append((time, len(timed), step))
    if len(timed) < len(steps):
        raise ValueError("its steps name each other as parents, in a circle")
    return [step for _, _, step in sorted(timed)]
