"""Gives back to a trace's steps what tracing left out, where the rest of the trace shows it."""

from collections import Counter

from rotwatch.sources.adapters.run_tree import HOOKS_BEFORE_THE_MODEL, history_in
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.trace.message import Message

_OF_MODEL = ("model", "provider", "model_window")


def free_calls(steps: list[TraceStep]) -> None:
    """Undoes the nesting that would hide a lone call, or make one call of several. `steps` are in order."""
    calls = Counter(above for step in steps if step.kind == "llm" for above in step.ancestors())
    wrappers = {step for step in steps if step.kind == "wrapper"}
    wrappers |= {step.parent for step in wrappers if step.parent and step.parent.kind == "agent"}
    used_tools = {step.parent for step in steps if step.kind == "tool"}
    for step in steps:
        while (above := step.parent) and (
            (above in wrappers and calls[above] == 1)
            # ADK runs the agent that a call hands over to inside that call's span.
            or (step.kind == "agent" and above.kind == "llm" and (above in used_tools or _asks_for_tools(above)))
        ):
            used_tools.add(above.parent if above.kind == "llm" else None)
            step.parent = above.parent
        if step.kind == "wrapper" or (step in wrappers and calls[step] == 1):
            step.kind = "chain"


def _asks_for_tools(call: TraceStep) -> bool:
    return bool(call.reply and call.reply.tool_calls)


def repair(steps: list[TraceStep]) -> None:
    _nest_subagents(steps)
    _restore_agents(steps)
    _restore_prompts(steps)


def _nest_subagents(steps: list[TraceStep]) -> None:
    """Moves a subagent's span that a framework put beside its caller's under the tool that ran all the while."""
    running: list[TraceStep] = []
    for step in steps:
        running = [tool for tool in running if tool.ended_at and tool.ended_at > step.started_at]
        if step.kind == "tool":
            running.append(step)
        elif step.kind == "agent" and step.ended_at:
            around = [tool for tool in running if tool.ended_at and tool.ended_at >= step.ended_at]
            if around and not any(above.kind in ("tool", "node") for above in step.ancestors()):
                step.parent = around[-1]


def _node_of(step: TraceStep) -> TraceStep | None:
    return next((above for above in step.ancestors() if above.kind == "node"), None)


def _restore_agents(steps: list[TraceStep]) -> None:
    """Gives back what tracing leaves out: the state that middleware's hooks saw, and older agents' mark."""
    has_hooks = {step.parent for step in steps if step.kind == "node" and step.name.endswith(HOOKS_BEFORE_THE_MODEL)}
    calling_nodes = {_node_of(step) for step in steps if step.kind == "llm"}
    opened: set[TraceStep] = set()
    for node in steps:
        if node.kind != "node" or node.parent is None:
            continue
        if node.parent in has_hooks and node.metadata.get("ls_integration") in (None, "langgraph"):
            node.metadata = node.metadata | {"ls_integration": "langchain_create_agent"}
        if node.inputs is None and node in calling_nodes and node.parent not in opened:
            # This hook may summarise, so the next state in the trace is no longer the one that the agent began with.
            node.inputs = {"messages": history_in(node.parent.inputs)}
        if node.inputs is not None:
            opened.add(node.parent)


def _restore_prompts(steps: list[TraceStep]) -> None:
    """Where a span kept only a stretch of its prompt, takes the rest from the graph's state, if the two agree.

    Middleware that shortened only the missing messages is not seen, and can then look like an overflow.
    """
    last_whole: dict[tuple[TraceStep | None, str], TraceStep] = {}
    for call in steps:
        node = _node_of(call) if call.kind == "llm" and "lc_source" not in call.metadata else None
        if node is None or not call.prompt:
            continue
        earlier = last_whole.get((node.parent, node.name))
        if earlier and call.lost_attributes:
            call.tools = call.tools or earlier.tools
            call.columns = {name: earlier.columns[name] for name in _OF_MODEL if name in earlier.columns} | call.columns
        if call.prompt_held == "whole":
            last_whole[node.parent, node.name] = call
        elif call.prompt_offset is not None and earlier and isinstance(node.inputs, dict):
            system = [message for message in earlier.prompt[:1] if message.role == "system"]
            expected = system + history_in(node.inputs | (node.output or {}))
            if rebuilt := _completed(call.prompt, call.prompt_offset, expected):
                call.prompt, call.prompt_held, call.tools = rebuilt, "unconfirmed", earlier.tools


def _completed(stretch: list[Message], offset: int, expected: list[Message]) -> list[Message] | None:
    """Returns the whole prompt, if the stretch matches the state one for one. Middleware may have rewritten some."""
    end = offset + len(stretch)
    if list(map(_identity, expected[offset:end])) != list(map(_identity, stretch)):
        return None
    # The state's copy has the ids and marks that a span's attributes lack.
    pairs = zip(stretch, expected[offset:end], strict=True)
    sent = [original if _content(message) == _content(original) else message for message, original in pairs]
    return expected[:offset] + sent + expected[end:]


def _identity(message: Message) -> object:
    return message.role, [request["id"] for request in message.requests()] or message.tool_call_id or message.text


def _content(message: Message) -> object:
    return message.text, [request["args"] for request in message.requests()]
