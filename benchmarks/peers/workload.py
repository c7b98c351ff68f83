"""The one agent that every tool traces: it looks up gauges, one a step, with results of about 1 KB."""

import random
import re
from typing import NamedTuple

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

YEAR = "2011"
CONFIG = {"recursion_limit": 5000}


class Task(NamedTuple):
    number: int
    steps: int
    summarises: bool

    @property
    def question(self):
        return f"Task {self.number}: which of {self.steps} gauges had the highest flow in {YEAR}?"

    @property
    def input(self):
        return {"messages": [("user", self.question)]}

    @property
    def facts(self):
        names = [f"Gauge{self.number}x{step}" for step in range(self.steps)]
        return {name: flows(name)[YEAR] for name in names}


class Reply(NamedTuple):
    text: str
    gauge: str | None
    input_tokens: int


def flows(gauge):
    numbers = random.Random(gauge)
    return {str(year): f"{numbers.uniform(100, 999):.2f}" for year in range(1946, 2024)}


@tool
def read_gauge(gauge: str) -> str:
    """One gauge's yearly peak flow."""
    return "\n".join([gauge, *(f"{year}: {flow}" for year, flow in flows(gauge).items())])


def reply_to(texts, has_tools):
    """The model, given its prompt's texts. As a summariser it leaves out every third value."""
    tokens = sum(map(len, texts)) * 9 // 10
    question = re.search(r"Task (\d+): which of (\d+) gauges[^?]*\?", texts[0])
    if not has_tools:
        names = dict.fromkeys(re.findall(r"Gauge\d+x\d+", texts[0]))
        kept = [f"- {name}: {flows(name)[YEAR]} in {YEAR}" for index, name in enumerate(names) if index % 3]
        return Reply("\n".join([question[0], *kept]), None, tokens)
    last = re.match(r"Gauge\d+x(\d+)", texts[-1])
    step = int(last[1]) + 1 if last else 0
    return Reply("Done.", None, tokens) if step == int(question[2]) else Reply("", f"Gauge{question[1]}x{step}", tokens)


class InProcessModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "in-process"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[{"name": known.name, "description": known.description} for known in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **_):
        reply = reply_to([message.content for message in messages], bool(tools))
        requests = [{"name": "read_gauge", "args": {"gauge": reply.gauge}, "id": reply.gauge}] if reply.gauge else []
        usage = {"input_tokens": reply.input_tokens, "output_tokens": 9, "total_tokens": reply.input_tokens + 9}
        message = AIMessage(reply.text, tool_calls=requests, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


def agent(task, model):
    summariser = SummarizationMiddleware(
        model, trigger=("messages", 30), keep=("messages", 4), trim_tokens_to_summarize=None
    )
    return create_agent(model, [read_gauge], middleware=[summariser] if task.summarises else [])


def answers_from(calls, facts):
    """Peak context and dropped values, from one run's (prompt text, reply text, input tokens, is a summary)."""
    peak = max(tokens for _, _, tokens, is_summary in calls if not is_summary)
    summaries = [(prompt, reply) for prompt, reply, _, is_summary in calls if is_summary]
    dropped = sum(
        f"{name}\n" in prompt and f"{name}: {value}" not in reply
        for prompt, reply in summaries
        for name, value in facts.items()
    )
    return peak, dropped
