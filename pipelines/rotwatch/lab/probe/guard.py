"""Stops any real model, and any tool that the probe did not choose, before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langsmith import tracing_context

from rotwatch.lab.probe.model import ProbeModel
from rotwatch.lab.probe.script import LOOKUP, Script

_active_guard: ContextVar[BaseCallbackHandler | None] = ContextVar("rotwatch_guard", default=None)
register_configure_hook(_active_guard, inheritable=True)


class Stopped(BaseException):
    """Stops the agent. It is no `Exception`, so that no retry, fallback or error handler can swallow it."""


class Guard(BaseCallbackHandler):
    run_inline = True

    def __init__(self, script: Script) -> None:
        self._script = script

    def on_chat_model_start(self, serialized: dict[str, Any], messages: Any, **event: Any) -> None:
        # LangChain would log an error raised here, and go on to call the model.
        kind = (serialized or {}).get("id", ["unnamed"])[-1]
        if kind != ProbeModel.__name__:
            raise Stopped(
                f"it uses a model of its own ({kind}), which was stopped before it was called. "
                "Use the factory's `model` argument everywhere, for summarisers and subagents too"
            )

    def on_llm_start(self, serialized: dict[str, Any], prompts: Any, **event: Any) -> None:
        self.on_chat_model_start(serialized, prompts)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **event: Any) -> None:
        name = (serialized or {}).get("name", "unnamed")
        if name != LOOKUP and self._script.requests.get(event.get("tool_call_id") or "") != name:
            raise Stopped(
                f"it starts the tool {name} unasked, which was stopped before it ran. "
                "Leave the middleware or node that does so out of the factory"
            )


@contextmanager
def guarded(script: Script) -> Iterator[None]:
    token = _active_guard.set(Guard(script))
    try:
        # With LANGSMITH_TRACING set, every probe run would be uploaded.
        with tracing_context(enabled=False):
            yield
    finally:
        _active_guard.reset(token)
