"""Plays a LangGraph trace back through the recorder, so that one piece of code groups recorded and imported calls."""

from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, LLMResult

from rotwatch.adapters.langchain.callbacks import Observer
from rotwatch.adapters.langchain.run_tree import history_in
from rotwatch.adapters.spans.steps import Step
from rotwatch.trace.builder import RunBuilder

_HOOKS = (".before_agent", ".before_model")
_OF_MODEL = ("model", "provider", "model_window")


def replay(run: RunBuilder, events: list[tuple[Step, bool]]) -> None:
    steps = [step for step, is_start in events if is_start]
    _restore_agents(steps)
    _restore_prompts(steps)
    observer = Observer(run)
    ids: dict[Step | None, UUID] = {step: UUID(int=number) for number, step in enumerate(steps)}
    rows: dict[Step, int] = {}
    for step, is_start in events:
        event: dict[str, Any] = {"run_id": ids[step], "parent_run_id": ids.get(step.parent)}
        event |= {"name": step.name, "metadata": step.metadata}
        if step.kind == "llm" and is_start:
            observer.on_chat_model_start(None, [step.prompt], invocation_params={"tools": step.tools}, **event)
            rows[step] = run.counts["calls"]
        elif step.kind == "llm":
            if step.reply is not None:
                observer.on_llm_end(LLMResult(generations=[[ChatGeneration(message=step.reply)]]), **event)
            run.put("calls", call=rows[step], **step.call_columns())
        elif step.kind == "tool" and is_start:
            observer.on_tool_start(None, "", inputs=step.inputs, tool_call_id=step.tool_call_id, **event)
            rows[step] = run.counts["tool_results"]
        elif step.kind == "tool":
            if step.output is not None:
                observer.on_tool_end(step.output, **event)
            times = {"started_at": step.started_at, "ended_at": step.ended_at}
            run.put("tool_results", tool_run=rows[step], error=step.error, **times)
        elif is_start:
            observer.on_chain_start(None, step.inputs, tags=["graph:step:"] if step.is_graph_node else [], **event)
        else:
            observer.on_chain_end(None, **event)


def _node_of(step: Step) -> Step | None:
    return next((above for above in step.ancestors() if above.is_graph_node), None)


def _restore_agents(steps: list[Step]) -> None:
    """Gives back what tracing leaves out: the state that middleware's hooks saw, and older agents' mark."""
    has_hooks = {step.parent for step in steps if step.is_graph_node and step.name.endswith(_HOOKS)}
    calling_nodes = {_node_of(step) for step in steps if step.kind == "llm"}
    opened: set[Step] = set()
    for node in steps:
        if not node.is_graph_node or node.parent is None:
            continue
        if node.parent in has_hooks and node.metadata.get("ls_integration") in (None, "langgraph"):
            node.metadata = node.metadata | {"ls_integration": "langchain_create_agent"}
        if node.inputs is None and node in calling_nodes and node.parent not in opened:
            # This hook may summarise, so the next state in the trace is no longer the one that the agent began with.
            node.inputs = {"messages": history_in(node.parent.inputs)}
        if node.inputs is not None:
            opened.add(node.parent)


def _restore_prompts(steps: list[Step]) -> None:
    """Where a span kept only a stretch of its prompt, takes the rest from the graph's state, if the two agree."""
    last_whole: dict[tuple[Step | None, str], Step] = {}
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
            system = [message for message in earlier.prompt[:1] if isinstance(message, SystemMessage)]
            expected = system + history_in(node.inputs | (node.output or {}))
            if rebuilt := _completed(call.prompt, call.prompt_offset, expected):
                call.prompt, call.prompt_held, call.tools = rebuilt, "unconfirmed", earlier.tools


def _completed(stretch: list[BaseMessage], offset: int, expected: list[BaseMessage]) -> list[BaseMessage] | None:
    """The prompt, if the stretch is the state's messages one for one. Middleware may have rewritten some of them."""
    end = offset + len(stretch)
    if list(map(_identity, expected[offset:end])) != list(map(_identity, stretch)):
        return None
    # The state's copy has the ids and marks that a span's attributes lack.
    pairs = zip(stretch, expected[offset:end], strict=True)
    sent = [original if _content(message) == _content(original) else message for message, original in pairs]
    return expected[:offset] + sent + expected[end:]


def _identity(message: BaseMessage) -> object:
    requests = [request["id"] for request in getattr(message, "tool_calls", ())]
    return message.type, requests or getattr(message, "tool_call_id", None) or message.text


def _content(message: BaseMessage) -> object:
    return message.text, [request["args"] for request in getattr(message, "tool_calls", ())]
