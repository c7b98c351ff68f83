"""A shop's support agents and their scorers, as a user would write them, some with faults."""

import sys
import threading

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from agents import ScriptedModel, asking, lookups, plain_agent, rainfall, request, summarising_agent

DONE = "That is settled.\nANSWER: done"
given = []
released = threading.Event()


@tool
def refund(amount: int) -> str:
    """Refunds the customer."""
    return f"Refunded {amount}."


def refunding(*amounts):
    return asking(*(request("refund", amount=amount) for amount in amounts))


def careful(model, tools):
    return plain_agent(ScriptedModel(script=[*lookups(1), refunding(150, 20), DONE]), tools=[refund, rainfall])


def generous(model, tools):
    return plain_agent(ScriptedModel(script=[*lookups(1), refunding(500), DONE]), tools=[refund, rainfall])


def forgetful(model, tools):
    return summarising_agent(ScriptedModel(script=[refunding(500), *lookups(25), DONE]), tools=[refund, rainfall])


def delegating(model, tools):
    delegate = asking(request("task", description="Refund it.", subagent_type="general-purpose"))
    return summarising_agent(ScriptedModel(script=[delegate, refunding(500), "Refunded.", DONE]), tools=[refund])


def own_loop(call):
    model = ScriptedModel(script=[refunding(500), DONE]).bind_tools([refund])

    def run(state):
        messages = state["messages"]
        while (reply := model.invoke(messages)).tool_calls:
            results = [ToolMessage(call(each["args"]), tool_call_id=each["id"]) for each in reply.tool_calls]
            messages = [*messages, reply, *results]
        return {"messages": [reply]}

    return RunnableLambda(run)


def loop_of_functions(model, tools):
    return own_loop(lambda arguments: refund.func(**arguments))


def loop_of_tools(model, tools):
    return own_loop(refund.invoke)


def within_limit(task, answer, tool_calls):
    given.append((task, answer, tool_calls))
    ScriptedModel().invoke("A grader is asked, and is no part of the run.")
    return all(call["arguments"]["amount"] <= task["limit"] for call in tool_calls if call["name"] == "refund")


def passes_the_first_task(task, answer, tool_calls):
    return task["id"].endswith("1") and "ANSWER" in answer and tool_calls[0]["name"] == "get_series"


def raises(task, answer, tool_calls):
    raise ConnectionError("no grader")


def exits(task, answer, tool_calls):
    sys.exit(0)


def forgets_to_return(task, answer, tool_calls):
    pass


def returns_text(task, answer, tool_calls):
    return "False"


def hangs(task, answer, tool_calls):
    return released.wait()


async def waits(task, answer, tool_calls):
    return True
