"""Looks inside a compiled agent, for what its behaviour cannot show. LangChain keeps these parts in closures."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from rotwatch.errors import RotwatchError


def token_counter_of(agent: Any) -> Callable[..., int] | None:
    """Returns the counter of the agent's summarisation middleware, if it has one."""
    for middleware in _middleware_of(agent):
        if "Summarization" in type(middleware).__name__ and hasattr(middleware, "token_counter"):
            counter: Callable[..., int] = middleware.token_counter
            return counter
    return None


def is_deep_agent(agent: Any) -> bool:
    config = getattr(agent, "config", None) or {}
    return bool(config.get("metadata", {}).get("ls_integration") == "deepagents")


def subagents_of(task_tool: BaseTool | None) -> dict[str, bool]:
    """Maps each subagent's name to whether it is a LangChain agent. Any other is as good as a user's tool."""
    if task_tool is None:
        return {}
    function = getattr(task_tool, "func", None)
    graphs = inspect.getclosurevars(function).nonlocals.get("subagent_graphs") if function else None
    if graphs is None:
        raise RotwatchError("cannot find the subagents in this release of Deep Agents. Upgrade rotwatch.")
    return {name: isinstance(graph, Pregel) and "model" in graph.nodes for name, graph in graphs.items()}


def _middleware_of(agent: Any) -> Iterator[AgentMiddleware[Any, Any, Any]]:
    pending = [getattr(node.bound, "func", None) for node in agent.nodes.values()] if isinstance(agent, Pregel) else []
    seen = set()
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, AgentMiddleware):
            yield part
        elif inspect.ismethod(part):
            pending.append(part.__self__)
        elif isinstance(part, list | tuple):
            pending += part
        elif inspect.isfunction(part):
            for cell in part.__closure__ or ():
                # A variable that was never assigned has an empty cell.
                with suppress(ValueError):
                    pending.append(cell.cell_contents)
