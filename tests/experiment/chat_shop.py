"""A user's own chat agent, with a model that knows only what its prompt says."""

import re

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware

import rotwatch
from agents import ScriptedModel, asking, request


def order(number: int) -> str:
    """Looks up an order."""
    return f'{{"name": "order {number}", "total": {number * 111.5}, "note": "{"Left with a neighbour. " * 40}"}}'


TOOLS = [order]


def reply(messages):
    prompt, last = "\n".join(message.text for message in messages), messages[-1]
    if last.type == "tool":
        return "I have looked up the total of that order."
    if number := re.search(r"Look up the total of order (\d)", last.text):
        return asking(request("order", number=int(number[1])))
    return "ANSWER: 111.5" if "111.5" in prompt else "I no longer have that."


def build(model, tools, keep=2, guard=False, trigger=0.5):
    scripted = ScriptedModel(script=[reply] * 99, summary="The user asked to look up the total of each order.")
    settings = {
        "trigger": ("tokens", int(trigger * 2000)),
        "keep": ("messages", keep),
        "trim_tokens_to_summarize": None,
    }
    middleware = [SummarizationMiddleware(scripted, **settings), *[rotwatch.GuardSummaries()] * guard]
    return create_agent(scripted, tools, middleware=middleware)
