"""Reads scopes off a tree of runs, whether callbacks build it as they happen or an export holds it whole.

What is known of how LangGraph, `create_agent` and Deep Agents lay that tree out stands here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, NamedTuple

from rotwatch.sources.adapters.fields import Record, as_text
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Handed, Scope, ScopeKind
from rotwatch.trace.message import Message, to_json

HOOKS_BEFORE_THE_MODEL = (".before_agent", ".before_model")
_HOOKS_IN_THE_LOOP = (".before_model", ".after_model")
_AGENT_BUILDERS = {"langchain_create_agent", "deepagents"}
# What an agent's node did: its model answered or asked for tools, or its middleware jumped to the end.
Outcome = Literal["answered", "asked", "jumped"]


@dataclass(eq=False)
class Span:
    # `node` (of a graph), `tool`, `agent` (as another framework marks one) or `chain`.
    kind: str
    name: str
    parent: "Span | None" = field(default=None, repr=False)
    metadata: Record = field(default_factory=dict)
    inputs: Any = None
    scope: int | None = None
    # For a graph: the history that its first node saw, and each message that its state has been seen to hold.
    is_graph: bool = False
    is_langchain_agent: bool = False
    opening_history: list[Any] | None = None
    in_state: set[Message] = field(default_factory=set)
    # For an agent's node, and for the agent that of its latest node to have one.
    outcome: Outcome | None = None


class CallPosition(NamedTuple):
    scope: int | None
    node: str | None
    purpose: Literal["summary", "aside"] | None


class RunTree:
    """Writes a scope when something first happens inside it. `read` converts the source's own messages."""

    def __init__(self, run: RunBuilder, read: Callable[[list[Any]], list[Message]]) -> None:
        self._run, self._read = run, read

    def enter(self, span: Span) -> None:
        """Takes in a chain or a node as it starts."""
        if span.kind == "node" and (graph := span.parent):
            graph.is_graph = True
            if graph.outcome == "jumped" and not span.name.endswith(".after_agent"):
                # A jump that the hook did not declare has no effect, and a closing hook may send the agent back.
                graph.outcome = None
                self._run.put("scopes", scope=graph.scope, status=None, error=None, after_call=None)
            if graph.opening_history is None and isinstance(span.inputs, dict) and "messages" in span.inputs:
                graph.opening_history = history_in(span.inputs)
                self._hand_opening(graph)
            if not graph.is_langchain_agent and graph.opening_history is not None and _is_agent_node(span):
                graph.is_langchain_agent = True
                if graph.scope:
                    # An agent that resumes after a pause runs a tool before any node shows what it is.
                    self._run.put("scopes", scope=graph.scope, kind="agent", harness="langchain")
        elif span.metadata.get("lc_source") == "summarization" and isinstance(span.inputs, list):
            self._hand(self.scope_below(span.parent), self._read(span.inputs), "summarizer")

    def leave(self, node: Span) -> None:
        """Takes in a node's outcome. An agent whose middleware ends it before its model answers is unfinished.

        One that ends on a `return_direct` tool, structured output, a pause for approval or a handoff is finished.
        """
        if not (node.kind == "node" and node.outcome and (agent := node.parent)):
            return
        if node.outcome == "jumped":
            # An agent that resumes after a pause has made no call yet, so only its state shows the last reply.
            before = agent.outcome or outcome_of("model", node.inputs, self._read)
            if before == "answered" and node.name.endswith(".after_model"):
                return
            error = f"{node.name.rpartition('.')[0]} ended the agent before its model had answered."
            self._end(agent, "unfinished", error)
        agent.outcome = node.outcome

    def place_call(self, parent: Span | None, metadata: Record) -> CallPosition:
        holder, node = _holder_and_node(parent)
        scope = self._scope_of(holder, metadata) if holder else None
        if scope is None and (thread := as_text(metadata.get("thread_id"))):
            scope = self._run.scope(Scope("chain", thread_id=thread))
        in_agent = holder is not None and holder.is_langchain_agent
        if holder and node and not in_agent:
            new = [message for message in self._read(history_in(node.inputs)) if message not in holder.in_state]
            holder.in_state.update(new)
            self._hand(scope, new, "node")
        name = node.name if node else None
        if metadata.get("lc_source") == "summarization":
            return CallPosition(scope, name, "summary")
        return CallPosition(
            scope, name, "aside" if "lc_internal_call" in metadata or (in_agent and name != "model") else None
        )

    def scope_below(self, span: Span | None) -> int | None:
        holder, _ = _holder_and_node(span)
        return self._scope_of(holder, {}) if holder else None

    def note_failure(self, span: Span, status: str, error: str) -> None:
        """Notes the failure of an outermost run, graph or agent. What raises inside one is that one's to handle."""
        holder, _ = _holder_and_node(span.parent)
        is_invocation = _scope_kind(span) in ("agent", "group") and (holder is None or _scope_kind(holder) == "chain")
        if is_invocation or (span.parent is None and span.kind != "tool"):
            self._end(span, status, error)

    def _end(self, span: Span, status: str, error: str) -> None:
        ending = {"status": status, "error": error, "after_call": self._run.counts["calls"]}
        self._run.put("scopes", scope=self._scope_of(span, {}), **ending)

    def _scope_of(self, span: Span, metadata_inside: Record) -> int:
        if span.scope is None:
            labels = metadata_inside | span.metadata
            own_name = span.name if span.kind == "agent" and not span.is_graph else None
            span.scope = self._run.scope(
                Scope(
                    _scope_kind(span),
                    self.scope_below(span.parent),
                    agent=as_text(labels.get("lc_agent_name") or own_name),
                    harness="langchain" if span.is_langchain_agent else None,
                    thread_id=as_text(labels.get("thread_id")),
                )
            )
            self._hand_opening(span)
            if span.parent is None and span.inputs is not None and not history_in(span.inputs):
                self._hand(span.scope, [Message("user", to_json(span.inputs))], "argument")
        return span.scope

    def _hand_opening(self, graph: Span) -> None:
        if graph.scope is None or graph.opening_history is None:
            return
        arguments = history_in(graph.inputs) if isinstance(graph.inputs, dict) else []
        # The graph gives ids to messages that came without.
        given = {message._replace(message_id=None) for message in self._read(arguments)}
        history = self._read(graph.opening_history)
        graph.in_state.update(history)
        for is_given, messages in groupby(history, lambda message: message._replace(message_id=None) in given):
            self._hand(graph.scope, messages, "caller" if is_given else "checkpoint")

    def _hand(self, scope: int | None, messages: Iterable[Message], source: Any) -> None:
        self._run.hand(Handed(scope, list(map(self._run.message, messages)), source))


def _holder_and_node(span: Span | None) -> tuple[Span | None, Span | None]:
    """Finds the nearest graph and its node, or else agent, tool or root. A tool hides what is above it."""
    agent = None
    while span:
        if span.kind == "node" and span.parent:
            return span.parent, span
        if span.kind == "agent":
            agent = agent or span
        if span.kind == "tool" or span.parent is None:
            return agent or span, None
        span = span.parent
    return None, None


def _scope_kind(span: Span) -> ScopeKind:
    if span.kind == "tool":
        return "tool"
    return "agent" if span.is_langchain_agent else "group" if span.is_graph or span.kind == "agent" else "chain"


def _is_agent_node(node: Span) -> bool:
    """Whether a node is an agent's, by its name too, since a graph in an agent's tool inherits the agent's mark."""
    is_named_so = node.name == "model" or node.name.endswith(HOOKS_BEFORE_THE_MODEL)
    return is_named_so and node.metadata.get("ls_integration") in _AGENT_BUILDERS


def outcome_of(node: str, output: Any, read: Callable[[list[Any]], list[Message]]) -> Outcome | None:
    """Reads what a node of this name returned: an update to the state, or commands that hold updates."""
    update: Record = {}
    for part in output if isinstance(output, list) else [output]:
        changes = part.get("update", part) if isinstance(part, dict) else getattr(part, "update", None)
        update = (changes if isinstance(changes, dict) else {}) | update
    if node != "model":
        return "jumped" if node.endswith(_HOOKS_IN_THE_LOOP) and update.get("jump_to") == "end" else None
    replies = [message for message in read(history_in(update)) if message.role == "assistant"]
    has_answered = update.get("structured_response") is not None or (replies and not replies[-1].tool_calls)
    return "answered" if has_answered else "asked"


def has_node_tag(tags: Iterable[Any]) -> bool:
    return any(str(tag).startswith("graph:step:") for tag in tags)


def history_in(state: Any) -> list[Any]:
    """Returns the messages that a graph's state stands for, without those that Deep Agents has summarised."""
    if not isinstance(state, dict):
        messages = getattr(state, "messages", state)
        return list(messages) if isinstance(messages, list) else []
    messages = state.get("messages") or []
    messages = list(messages) if isinstance(messages, list) else [messages]
    if event := state.get("_summarization_event"):
        return [event["summary_message"], *messages[event["cutoff_index"] :]]
    return messages
