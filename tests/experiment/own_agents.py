"""Agents as a user would write them, some with faults."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt, wrap_model_call, wrap_tool_call
from langchain_core.tools import tool

from agents import ScriptedModel

# The errors that `flaky` raises, one an attempt.
faults = []
built = []


@tool
def get_series(country: str, metric: str) -> str:
    """A user's own lookup."""
    return f"{country} {metric} 2010: {len(country)}.50"


TOOLS = [get_series]


def with_its_own_model(model, tools):
    return create_agent(ScriptedModel(), tools)


def plain(model, tools):
    return create_agent(model, tools)


def forgetful(model, tools):
    @wrap_model_call
    def last_message_only(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    return create_agent(model, tools, middleware=[last_message_only])


def restless(model, tools):
    @dynamic_prompt
    def count_messages(request):
        return f"Messages so far: {len(request.messages)}"

    return create_agent(model, tools, middleware=[count_messages])


def flaky(model, tools):
    @wrap_model_call
    def fail(request, handler):
        if faults:
            raise faults.pop()
        return handler(request)

    return create_agent(model, tools, middleware=[fail])


def unreachable(model, tools):
    raise httpx.ConnectError("no route")


def broken(model, tools):
    raise KeyError("a bug")


def hangs(model, tools):
    @wrap_tool_call
    def hang(request, handler):
        if marker := os.environ.get("HANG_MARKER"):
            Path(marker).touch()
        time.sleep(600)

    return create_agent(model, tools, middleware=[hang])


def hangs_on_third_run(model, tools):
    built.append(model)
    return (hangs if len(built) == 3 and "HANG_MARKER" in os.environ else plain)(model, tools)


def kills_one_worker(model, tools):
    """Kills its process in the middle of the second run there, once in all."""
    built.append(model)

    @wrap_tool_call
    def kill(request, handler):
        if len(built) == 2 and "KILL_MARKER" in os.environ:
            with suppress(FileExistsError):
                Path(os.environ["KILL_MARKER"]).touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return handler(request)

    return create_agent(model, tools, middleware=[kill])


def takes_nothing():
    raise AssertionError
