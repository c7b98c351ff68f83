"""Where a LangChain run stands in the tree of runs, which alone tells a subagent from a model inside a tool."""

from dataclasses import dataclass, field
from typing import Any

_AGENT_BUILDERS = {"langchain_create_agent", "deepagents"}


@dataclass(eq=False)
class Conversation:
    number: int
    role: str
    node_name: str | None
    last_call: int | None = None
    last_reply: int | None = None
    last_prompt: list[int] = field(default_factory=list)
    # Every message that it sent, was handed or fetched.
    seen: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Span:
    """One chain or tool run, for as long as it lasts."""

    name: str | None
    parent: "Span | None"
    inputs: Any = None
    is_tool: bool = False
    is_graph_node: bool = False
    # For a graph: the state that its first node saw, and the conversation that each of its nodes last spoke in.
    opening_state: Any = None
    conversations: dict[str | None, Conversation] = field(default_factory=dict)
    is_agent: bool = False
    # For a tool: its row, and the conversation that requested it.
    tool_run: int | None = None
    requester: Conversation | None = None


@dataclass(frozen=True)
class Place:
    """The nearest graph node and the nearest tool above a run."""

    node: Span | None
    tool: Span | None
    root: Span | None

    @property
    def graph(self) -> Span | None:
        return self.node.parent if self.node else None

    @property
    def node_name(self) -> str | None:
        return self.node.name if self.node else None

    @property
    def agent_role(self) -> str:
        return "subagent" if self.tool else "main"

    def role(self, metadata: dict[str, Any]) -> str:
        if metadata.get("lc_source") == "summarization":
            return "summarizer"
        in_middleware_hook = self.graph is not None and self.graph.is_agent and self.node_name != "model"
        if in_middleware_hook or "lc_internal_call" in metadata or (self.tool and not self.node):
            return "other"
        return self.agent_role


def place_below(span: Span | None) -> Place:
    """A node counts only if no tool lies between it and the run."""
    node = tool = root = None
    while span:
        if span.is_tool:
            tool = tool or span
        elif span.is_graph_node and not (node or tool):
            node = span
        root, span = span, span.parent
    return Place(node, tool, root)


def is_agent_graph(metadata: dict[str, Any]) -> bool:
    return metadata.get("ls_integration") in _AGENT_BUILDERS


def history_in(state: Any) -> list[Any]:
    """The messages that a graph's state stands for. Deep Agents keeps summarised ones there, behind an index."""
    if not isinstance(state, dict):
        messages = getattr(state, "messages", state)
        return list(messages) if isinstance(messages, list) else []
    messages = state.get("messages") or []
    messages = list(messages) if isinstance(messages, list) else [messages]
    if event := state.get("_summarization_event"):
        return [event["summary_message"], *messages[event["cutoff_index"] :]]
    return messages
