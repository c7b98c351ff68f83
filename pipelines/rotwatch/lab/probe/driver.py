"""Builds the user's agent and takes it through a script."""

import asyncio
import inspect
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt

from rotwatch.errors import RotwatchError
from rotwatch.lab.probe.guard import Stopped, guarded
from rotwatch.lab.probe.model import ProbeModel
from rotwatch.lab.probe.script import INSTRUCTION, TASK, Delegate, FinishTurn, ScriptStep
from rotwatch.wording import in_brief

_RECURSION_LIMIT = 9999
_MAX_INTERRUPTS_A_TURN = 1000
_APPROVE = {"type": "approve"}
_WHAT_THE_PROBE_LACKS = "If a part needs a runtime context or structured output, leave that part out of the factory"


@dataclass(frozen=True)
class Ending:
    """How a script ended. With neither field set, it ran to its end."""

    # The context error that the agent raised.
    crash: str | None = None
    # Why the run shows nothing about the configuration.
    doubt: str | None = None


class Driver:
    def __init__(self, factory: Callable[..., Any], model: ProbeModel) -> None:
        self.script = model.script
        self._is_async = False
        try:
            with guarded(self.script):
                agent = factory(model, [self.script.tool()])
                self.agent = _wait_for(agent) if inspect.iscoroutine(agent) else agent
        except Stopped as stop:
            raise RotwatchError(f"cannot tell whether the agent survives: {stop}.") from None
        except (Exception, SystemExit) as error:
            raise RotwatchError(
                f"the factory raised {_describe(error)}. It is called as factory(model, tools), and the model has a "
                "profile only if the one named as `model` has."
            ) from error
        if not hasattr(self.agent, "invoke"):
            raise RotwatchError(f"the factory returned {type(self.agent).__name__}, not an agent. Return the agent.")

    def play(self, steps: Sequence[ScriptStep]) -> Ending:
        self.script.start(steps)
        turns = sum(isinstance(step, FinishTurn) - isinstance(step, Delegate) for step in steps)
        try:
            with guarded(self.script):
                self._converse(turns)
        except Stopped as stop:
            return Ending(doubt=str(stop))
        except ContextOverflowError as error:
            return Ending(crash=_describe(error))
        except (Exception, SystemExit) as error:
            if not self._is_async and _needs_async(error):
                self._is_async = True
                return self.play(steps)
            return Ending(doubt=f"it raised {_describe(error)}. {_WHAT_THE_PROBE_LACKS}")
        return Ending(doubt=self._shortfall())

    def _shortfall(self) -> str | None:
        if not self.script.prompt_tokens:
            return "it never called the probe model. Build it from the factory's `model` argument"
        if self.script.lacked_lookup:
            return (
                "its model was not offered the probe tools. Give it the factory's `tools` argument, beside any others"
            )
        if self.script.steps:
            return "it stopped before the context had grown. Leave any limit on calls out of the factory"
        if self.script.lookups_unanswered:
            return "it did not run the probe tool when asked. Leave any limit on tool calls out of the factory"
        return None

    def _converse(self, turns: int) -> None:
        # Turns and interrupts need a checkpointer, and the user's own may be a database.
        agent, options, saver = self.agent, {}, InMemorySaver()
        configurable: dict[str, Any] = {"thread_id": f"preflight-{uuid.uuid4()}"}
        if is_graph := isinstance(agent, Pregel):
            agent, options = agent.copy({"checkpointer": saver, "cache": None}), {"durability": "exit"}
        else:
            configurable[CONFIG_KEY_CHECKPOINTER] = saver
        config = {"configurable": configurable, "recursion_limit": _RECURSION_LIMIT}

        def invoke(given: Any) -> Any:
            if self._is_async:
                return _wait_for(agent.ainvoke(given, config, **options))
            return agent.invoke(given, config, **options)

        history: list[Any] = []
        for turn in range(turns):
            question = HumanMessage(f"{TASK} {INSTRUCTION}" if turn == 0 else f"Now for part {turn + 1}. {TASK}")
            state = invoke({"messages": [*history, question]})
            for _ in range(_MAX_INTERRUPTS_A_TURN):
                if not (pending := isinstance(state, dict) and state.get("__interrupt__")):
                    break
                state = invoke(Command(resume={pause.id: self._approval(pause) for pause in pending}))
            # A wrapper may hold no graph, and so no state.
            if not is_graph and turn + 1 < turns:
                history = state["messages"]

    def _approval(self, pause: Interrupt) -> dict[str, Any]:
        """Approves a request to run a tool. The guard still stops any that the probe did not ask for."""
        match pause.value:
            case {"action_requests": requests}:
                return {"decisions": [_APPROVE] * len(requests)}
            case {"type": "tool_approval"}:
                return _APPROVE
        raise Stopped("it waits on an interrupt that is not a tool approval. Leave that interrupt out of the factory")


def _wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    """Runs async work in a thread, since the caller may be an async test with a loop of its own."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, asyncio.run, work).result()


def _needs_async(error: BaseException) -> bool:
    """Whether the error is LangChain's or LangGraph's refusal to run async parts from `invoke`."""
    return isinstance(error, NotImplementedError | TypeError) and "sync" in str(error).lower()


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {in_brief(error, 400)}".rstrip(".: ")
