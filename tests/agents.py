"""Scripted agents on the real LangChain and Deep Agents middleware, for tests."""

import json
import random
import re
from functools import cache
from itertools import count
from typing import Any

from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

WINDOW = 8192
TASK = "Which weather station recorded the highest rainfall in 2019?"
GOOD_SUMMARY = "The user wants the weather station with the highest rainfall in 2019. Several stations are checked."
_ids = count()


@cache
def text_tokens(text):
    """A token for each digit and symbol, and for up to five letters."""
    return len(re.findall(r"[^\W\d]{1,5}|[^ ]", text))


def prompt_tokens(messages, tools=None):
    total = sum(text_tokens(json.dumps(convert_to_openai_tool(schema))) for schema in tools or [])
    for message in messages:
        requests = "".join(request["name"] + str(request["args"]) for request in getattr(message, "tool_calls", []))
        total += 5 + text_tokens(message.text + requests)
    return total


def cutting_at(window, counter=prompt_tokens):
    """The count that Ollama reports after its cut."""

    def report(messages, tools):
        system = [message for message in messages if message.type == "system"]
        history = [message for message in messages if message.type != "system"]
        while counter(system + history, tools) > window:
            if len(history) == 1:
                return window // 2 + 2
            history.pop(0)
        return counter(system + history, tools)

    return report


def readings(station, years=25):
    numbers = random.Random(station)
    rows = [f"{2020 - offset},{numbers.uniform(200, 2500):.1f}" for offset in range(years)]
    return "\n".join([f"Rainfall at {station} (mm)", *rows])


@tool
def rainfall(station: str, years: int = 25) -> str:
    """A weather station's yearly rainfall."""
    return readings(station, years)


def request(name, call_id=None, **args):
    return {"name": name, "args": args, "id": call_id or f"call_{next(_ids)}"}


def asking(*requests):
    return AIMessage("", tool_calls=list(requests))


def lookups(how_many, first=0, years=25):
    """One reply per station, each result about 300 tokens."""
    return [asking(request("rainfall", station=f"Station{n}", years=years)) for n in range(first, first + how_many)]


class ScriptedModel(BaseChatModel):
    """Gives `script` in order when it has tools, and `summary` when it has none.

    A reply may be a text, a message, an exception to raise, or a function of the prompt that gives one of those.
    """

    script: Any = ()
    summary: Any = GOOD_SUMMARY
    report: Any = prompt_tokens
    position: int = 0

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(schema) for schema in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **_):
        reported = self.report(messages, tools) if self.report else None
        reply = self.summary
        if tools:
            reply = self.script[self.position] if self.position < len(self.script) else "Station3 had 1840.2 mm."
            self.position += 1
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        reply = AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)
        if reported is not None:
            usage = reported if isinstance(reported, dict) else {"input_tokens": reported}
            reply.usage_metadata = {"output_tokens": 12, "total_tokens": usage["input_tokens"] + 12, **usage}
        return ChatResult(generations=[ChatGeneration(message=reply)])


def plain_agent(model, *middleware, tools=(rainfall,), **options):
    return create_agent(model, list(tools), middleware=list(middleware), **options)


def summarising_agent(model, *middleware, tools=(rainfall,), offload_over=None, checkpointer=None, **settings):
    """A deep agent that summarises at 75% of WINDOW, untrimmed, unless `settings` say otherwise."""
    backend = StateBackend()
    defaults = {"trigger": ("tokens", WINDOW * 3 // 4), "keep": ("messages", 4), "trim_tokens_to_summarize": None}
    summariser = SummarizationMiddleware(
        model, backend=backend, **defaults | {"token_counter": prompt_tokens} | settings
    )
    files = FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=offload_over)
    return create_deep_agent(
        model, list(tools), backend=backend, middleware=[files, summariser, *middleware], checkpointer=checkpointer
    )


def trimmed_agent(model):
    """Falls back within 20 lookups. The trim is half the default 4,000 tokens, as WINDOW is half the usual one."""
    return summarising_agent(model, trigger=("tokens", WINDOW * 95 // 100), trim_tokens_to_summarize=2000)


def ask(agent, question=TASK, thread=None):
    messages = [("user", question)] if isinstance(question, str) else question
    config = {"recursion_limit": 10_000, "configurable": {"thread_id": thread} if thread else {}}
    return agent.invoke({"messages": messages}, config)
