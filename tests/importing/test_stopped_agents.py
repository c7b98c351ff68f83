"""An agent that its middleware ends in mid-loop is unfinished, whether it is recorded or imported."""

import asyncio

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ToolCallLimitMiddleware,
    after_agent,
    after_model,
    before_agent,
    before_model,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

import rotwatch
from agents import TASK, ScriptedModel, ask, asking, lookups, plain_agent, request, summarising_agent
from importing.instrumented import openinference
from importing.langsmith_stand_in import named_in_the_environment
from importing.support import imported, of_arm

END = {"jump_to": "end"}
THREAD = {"configurable": {"thread_id": "t"}}
APPROVAL = HumanInTheLoopMiddleware({"rainfall": True})


class Wettest(BaseModel):
    station: str


@tool(return_direct=True)
def chart() -> str:
    """Draws the rainfall."""
    return "chart.png"


@tool
def transfer() -> Command:
    """Hands over to the expert."""
    return Command(goto="expert", graph=Command.PARENT)


def agent(*middleware, script=None, **options):
    return plain_agent(ScriptedModel(script=lookups(3) if script is None else script), *middleware, **options)


def hook(kind, update=END, when=lambda state: True, to=("end",)):
    return kind(can_jump_to=list(to), name="Gate")(lambda state, runtime: update if when(state) else None)


def has_a_result(state):
    return state["messages"][-1].type == "tool"


def graph(**nodes):
    builder = StateGraph(MessagesState)
    for name, node in nodes.items():
        builder.add_node(name, node)
    return builder.add_edge(START, next(iter(nodes))).compile()


def twice(limited):
    ask(limited, thread="t")
    ask(limited, "And in 2020?", thread="t")


def approved(*middleware):
    paused = agent(*middleware, APPROVAL, script=lookups(1), checkpointer=InMemorySaver())
    ask(paused, thread="t")
    paused.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)


def sent_back():
    stops, returns = iter([False, True]), iter([True])
    back = after_agent(can_jump_to=["model"])(lambda state, runtime: {"jump_to": "model"} if next(returns, 0) else None)
    ask(agent(hook(before_model, when=lambda state: next(stops, False)), back))


def limited_subagent():
    @tool
    def delegate() -> str:
        """Has a helper look."""
        return ask(agent(ModelCallLimitMiddleware(run_limit=1)), "Check a station.")["messages"][-1].text

    ask(agent(script=[asking(request("delegate"))], tools=[delegate]))


def structured(*middleware):
    script = [*lookups(1), asking(request("Wettest", station="Station0"))]
    ask(agent(*middleware, script=script, response_format=ToolStrategy(Wettest)))


STOPPED = {
    "model limit": lambda: ask(agent(ModelCallLimitMiddleware(run_limit=2))),
    "async": lambda: asyncio.run(agent(ModelCallLimitMiddleware(run_limit=2)).ainvoke({"messages": [("user", TASK)]})),
    "deep agent": lambda: ask(
        summarising_agent(ScriptedModel(script=lookups(3)), ModelCallLimitMiddleware(run_limit=2))
    ),
    "tool limit": lambda: ask(agent(ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"))),
    "silent jump": lambda: ask(agent(hook(before_model, when=has_a_result))),
    "closing hook": lambda: ask(agent(hook(after_model), after_agent(lambda state, runtime: None))),
    "command": lambda: ask(agent(hook(after_model, Command(update=END)))),
    "in a graph": lambda: ask(graph(worker=agent(ModelCallLimitMiddleware(run_limit=2)))),
    "thread limit": lambda: twice(
        agent(ModelCallLimitMiddleware(thread_limit=2), script=lookups(1), checkpointer=InMemorySaver())
    ),
    "after approval": lambda: approved(hook(after_model)),
}
FINISHED = {
    "under the limits": lambda: ask(agent(ModelCallLimitMiddleware(run_limit=4), ToolCallLimitMiddleware(run_limit=1))),
    "return direct": lambda: ask(
        agent(ModelCallLimitMiddleware(run_limit=1), script=[asking(request("chart"))], tools=[chart])
    ),
    "structured": lambda: structured(ModelCallLimitMiddleware(run_limit=2)),
    "jump after structured": lambda: structured(hook(after_model, when=has_a_result)),
    "jump after answer": lambda: ask(agent(hook(after_model), script=[])),
    "paused": lambda: ask(agent(APPROVAL, checkpointer=InMemorySaver()), thread="t"),
    "approved": approved,
    "handoff": lambda: ask(graph(desk=agent(script=[asking(request("transfer"))], tools=[transfer]), expert=agent())),
    "turned away": lambda: [ask(agent()), ask(agent(hook(before_agent, END | {"messages": [AIMessage("No.")]})))],
    "undeclared jump": lambda: ask(agent(hook(before_model, to=()))),
    "sent back": sent_back,
    "limited subagent": limited_subagent,
}
# Each invocation is a trace of its own, and one with no model call is not imported.
RECORDED_ONLY = {"thread limit", "after approval"}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    with named_in_the_environment() as server:
        for name, play in (STOPPED | FINISHED).items():
            with openinference(folder / f"{name}.json", arm=f"openinference {name}"):
                play()
            with server.tracing("p", arm=f"langsmith {name}"), rotwatch.record(folder / "s", arm=f"recorded {name}"):
                play()
        assert imported(folder / "s", *folder.glob("*.json"), "--langsmith", "p") == 0
    return rotwatch.connect(folder / "s")


@pytest.mark.parametrize("route", ["recorded", "langsmith", "openinference"])
@pytest.mark.parametrize("name", STOPPED | FINISHED)
def test_how_the_run_ended(db, route, name):
    is_stopped = name in STOPPED and (route == "recorded" or name not in RECORDED_ONLY)
    ending = of_arm(db, f"{route} {name}", "distinct status, incomplete", "runs")
    assert ending == [("unfinished" if is_stopped else "finished", None)], of_arm(
        db, f"{route} {name}", "error", "runs"
    )


def test_the_error_names_the_middleware(db):
    assert of_arm(db, "recorded model limit", "error", "runs") == [
        ("ModelCallLimitMiddleware ended the agent before its model had answered.",)
    ]
