import json

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    ToolRetryMiddleware,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from agents import (
    TASK,
    ScriptedModel,
    ask,
    asking,
    lookups,
    plain_agent,
    rainfall,
    readings,
    request,
    summarising_agent,
)
from scenarios import Scenarios, takes

scenarios = Scenarios()


def sending(edit):
    """Middleware that sends `edit(messages)` in place of the history."""
    return wrap_model_call(
        lambda request, handler: handler(request.override(messages=edit(request.messages))), name="Edit"
    )


def editing_results(edit):
    def wrap(request, handler):
        result = handler(request)
        return result.model_copy(update={"content": edit(result.content)})

    return wrap_tool_call(wrap)


def own_graph(model, edit=list):
    graph = StateGraph(MessagesState)
    graph.add_node("think", lambda state: {"messages": [model.bind_tools([rainfall]).invoke(edit(state["messages"]))]})
    graph.add_node("tools", ToolNode([rainfall]))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    return graph.compile()


def big_result_then(*steps):
    return [asking(request("rainfall", "big", station="Alder", years=600)), *steps]


def read_big(**arguments):
    return asking(request("read_file", file_path="/large_tool_results/big", **arguments))


@scenarios.add("history_lost", "task_lost")
def sliding_window():
    ask(plain_agent(ScriptedModel(script=lookups(6)), sending(lambda messages: messages[-4:])))


@scenarios.add("history_lost")
def sliding_window_with_reused_call_ids():
    script = [asking(request("rainfall", "call_0", station=f"Station{n}")) for n in range(6)]
    ask(plain_agent(ScriptedModel(script=script), sending(lambda messages: [messages[0], *messages[1:][-4:]])))


@scenarios.add("history_lost")
def sliding_window_in_a_graph_of_ones_own():
    ask(own_graph(ScriptedModel(script=lookups(6)), lambda messages: messages[-4:]))


@scenarios.add("history_lost")
def input_never_sent():
    history = [("user", "Use metric units."), ("ai", "I will."), ("user", TASK)]
    ask(plain_agent(ScriptedModel(), sending(lambda messages: messages[-1:])), history)


@scenarios.add("history_lost")
def old_results_cleared():
    ask(plain_agent(ScriptedModel(script=lookups(6)), ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=300)])))


@scenarios.add("history_lost")
def result_cut_before_it_was_sent():
    ask(plain_agent(ScriptedModel(script=lookups(2)), editing_results(lambda text: text[:200] + " [truncated]")))


@scenarios.add("history_lost")
def two_summarisers():
    class Second(SummarizationMiddleware):
        pass

    model, backend = ScriptedModel(script=lookups(9)), StateBackend()
    second = Second(
        model, backend=backend, trigger=("messages", 12), keep=("messages", 4), trim_tokens_to_summarize=None
    )
    ask(create_deep_agent(model, [rainfall], backend=backend, middleware=[second]))


@scenarios.add("offload_lost")
def offloaded_file_deleted():
    delete = asking(request("delete", file_path="/large_tool_results/big"))
    ask(summarising_agent(ScriptedModel(script=big_result_then(delete, read_big())), offload_over=500))


@scenarios.add("offload_lost")
def two_results_offloaded_to_one_file():
    script = big_result_then(asking(request("rainfall", "big", station="Birch", years=600)))
    ask(summarising_agent(ScriptedModel(script=script), offload_over=500))


@scenarios.add("orphan_tool_result")
def result_without_its_request():
    ask(plain_agent(ScriptedModel()), [HumanMessage(TASK), ToolMessage("812.5", tool_call_id="lost")])


@scenarios.add("history_lost", "orphan_tool_result")
def cut_between_a_request_and_its_result():
    ask(plain_agent(ScriptedModel(script=lookups(4)), sending(lambda messages: messages[-3:])))


@scenarios.add("arguments_clipped")
def old_write_clipped():
    write = asking(request("write_file", file_path="/notes.txt", content=readings("Alder", 250)))
    ask(create_deep_agent(ScriptedModel(script=[write, *lookups(12, years=2)]), [rainfall]))


@scenarios.add()
def offloaded_and_read_back():
    script = big_result_then(read_big(), read_big(offset=5000), asking(request("read_file", file_path="/typo")))
    ask(summarising_agent(ScriptedModel(script=script), offload_over=500))


@scenarios.add(window=10**6)
def huge_question_offloaded():
    ask(create_deep_agent(ScriptedModel(script=lookups(2)), [rainfall]), TASK + readings("Alder", 20_000))


@scenarios.add()
def reminder_added_to_each_call():
    remind = sending(lambda messages: [*messages, HumanMessage(f"Reminder: {len(messages)} messages so far.")])
    ask(plain_agent(ScriptedModel(script=lookups(5)), remind))


@scenarios.add()
def system_prompt_that_changes():
    prompt = dynamic_prompt(lambda request: f"Summarise well. Step {len(request.messages)}.")
    ask(plain_agent(ScriptedModel(script=lookups(5)), prompt))


@scenarios.add()
def results_annotated():
    ask(plain_agent(ScriptedModel(script=lookups(3)), editing_results(lambda text: f"<result>{text}</result>")))


@scenarios.add()
def address_redacted_by_middleware():
    ask(plain_agent(ScriptedModel(script=lookups(2)), PIIMiddleware("email")), f"{TASK} Write to rain@example.com.")


@scenarios.add()
def tool_retried():
    attempts = []

    @tool
    def flaky() -> str:
        """Fails once."""
        attempts.append(1)
        if len(attempts) == 1:
            raise ConnectionError("reset")
        return "812.5"

    retry = ToolRetryMiddleware(initial_delay=0, retry_on=(ConnectionError,))
    ask(plain_agent(ScriptedModel(script=[asking(request("flaky"))]), retry, tools=[flaky]))


@scenarios.add()
def reply_rejected_and_asked_again():
    def insist(request, handler):
        response = handler(request)
        return handler(request) if response.result[0].text == "Hmm." else response

    ask(plain_agent(ScriptedModel(script=[*lookups(2), "Hmm.", *lookups(1, first=2)]), wrap_model_call(insist)))


@scenarios.add()
def model_and_tool_inside_a_tool():
    @tool
    def describe(station: str) -> str:
        """Describes a station."""
        return ScriptedModel(summary=f"{station} is wet.").invoke(rainfall.invoke({"station": station})).text

    script = [asking(request("describe", station=f"Station{n}")) for n in range(3)]
    ask(plain_agent(ScriptedModel(script=script), tools=[describe]))


@scenarios.add()
def guard_model_in_middleware():
    def guard(request, handler):
        ScriptedModel(summary="Safe.").invoke(f"Is this safe? {request.messages[-1].text}")
        return handler(request)

    ask(plain_agent(ScriptedModel(script=lookups(3)), wrap_model_call(guard)))


@scenarios.add()
def several_questions():
    for question in (TASK, TASK, "Which weather station was the driest?"):
        ask(plain_agent(ScriptedModel(script=lookups(3))), question)


@scenarios.add()
def several_turns_without_a_checkpointer():
    agent, history = plain_agent(ScriptedModel(script=[*lookups(2), "One.", *lookups(2, first=2), "Two."])), []
    for question in (TASK, "And in 2018?", "And in 2017?"):
        history = ask(agent, [*history, ("user", question)])["messages"]


@scenarios.add()
def threads_taking_turns():
    agent = plain_agent(ScriptedModel(), checkpointer=InMemorySaver())
    for turn in range(3):
        for thread in "ab":
            ask(agent, f"Question {turn} of {thread}?" if turn == 0 else "Go on.", thread)


@scenarios.add()
def one_history_continued_in_two_ways():
    agent = plain_agent(ScriptedModel(script=[*lookups(1), "First.", *lookups(1, first=1), "Second."]))
    history = ask(agent)["messages"]
    ask(agent, [*history, ("user", "And in 2018?")])
    ask(agent, [*history, ("user", "And in 2017?")])


@scenarios.add()
def parallel_subagents():
    def act(messages):
        if len(messages) > 8:
            return "Done."
        return asking(request("rainfall", station=f"{messages[1].text}{len(messages)}"))

    tasks = [request("task", description=name, subagent_type="general-purpose") for name in ("North", "South", "East")]
    ask(create_deep_agent(ScriptedModel(script=[asking(*tasks)] + [act] * 15), [rainfall]))


@scenarios.add()
def paused_for_approval():
    approval = HumanInTheLoopMiddleware({"rainfall": True})
    agent = plain_agent(ScriptedModel(script=lookups(1)), approval, checkpointer=InMemorySaver())
    ask(agent, thread="t")
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), {"configurable": {"thread_id": "t"}})


@scenarios.add(only_if=takes(HumanInTheLoopMiddleware, "interrupt_mode"))
def offloaded_while_another_call_awaits_approval():
    @tool
    def publish() -> str:
        """Needs approval."""
        return "Published."

    both = asking(request("rainfall", station="Alder", years=600), request("publish"))
    approval = HumanInTheLoopMiddleware({"publish": True}, interrupt_mode="per_call")
    agent = summarising_agent(
        ScriptedModel(script=[both]),
        approval,
        tools=[rainfall, publish],
        offload_over=500,
        checkpointer=InMemorySaver(),
    )
    ask(agent, thread="t")
    agent.invoke(Command(resume={"type": "approve"}), {"configurable": {"thread_id": "t"}})


@scenarios.add()
def summarised_turns_without_a_checkpointer():
    model = ScriptedModel(script=[*lookups(5), "One.", *lookups(2, first=5), "Two."])
    agent = summarising_agent(model, trigger=("messages", 10))
    ask(agent, [*ask(agent)["messages"], ("user", "Go on.")])


@scenarios.add()
def graph_of_ones_own():
    ask(own_graph(ScriptedModel(script=lookups(5))))


@scenarios.add()
def router_and_agent_in_one_graph():
    def route(state):
        ScriptedModel(summary="agent").invoke(state["messages"][-1:])

    graph = (
        StateGraph(MessagesState)
        .add_node("route", route)
        .add_node("agent", plain_agent(ScriptedModel(script=lookups(3))))
    )
    graph.add_edge(START, "route").add_edge("route", "agent")
    compiled = graph.compile(checkpointer=InMemorySaver())
    for question in (TASK, "And in 2018?"):
        ask(compiled, question, thread="t")


@scenarios.add()
def unrelated_bare_calls():
    model = ScriptedModel(summary="Yes.")
    examples = [HumanMessage("Is 2 even?"), AIMessage("Yes.")]
    for number in range(4):
        model.invoke([*examples, HumanMessage(f"Is {number} even?")])


@scenarios.add()
def batch_of_questions():
    plain_agent(ScriptedModel()).batch([{"messages": [("user", f"Question {n}?")]} for n in range(4)])


@scenarios.add("history_lost")
def graph_trims_the_history_it_was_given():
    turn = [(HumanMessage, "open"), (AIMessage, "noted")]
    history = [kind(f"Station{n} is {state}.") for n in range(3) for kind, state in turn]
    ask(own_graph(ScriptedModel(), lambda messages: messages[-3:]), [*history, HumanMessage(TASK)])


@scenarios.add("history_lost")
def a_reminder_is_no_summary():
    def remind(messages):
        return [messages[0], HumanMessage(f"{len(messages)} steps so far. Keep going."), *messages[1:][-2:]]

    ask(plain_agent(ScriptedModel(script=lookups(3)), sending(remind)))


@scenarios.add("history_lost")
def result_loses_its_end_without_a_mark():
    ask(plain_agent(ScriptedModel(script=lookups(1)), editing_results(lambda text: text[: len(text) * 3 // 4])))


@scenarios.add("offload_lost")
def agent_writes_over_the_offloaded_file():
    overwrite = asking(request("write_file", file_path="/large_tool_results/big", content="notes"))
    ask(summarising_agent(ScriptedModel(script=big_result_then(overwrite)), offload_over=1000))


@scenarios.add()
def graph_summarises_between_steps():
    model = ScriptedModel(script=lookups(3))

    def condense(messages):
        if len(messages) < 7:
            return messages
        return [HumanMessage(model.invoke([HumanMessage("Summarise this."), *messages[:-2]]).text), *messages[-2:]]

    ask(own_graph(model, condense))


@scenarios.add()
def caller_passes_on_only_questions_and_answers():
    answer = ask(plain_agent(ScriptedModel(script=lookups(2))))["messages"][-1]
    ask(plain_agent(ScriptedModel()), [HumanMessage(TASK), answer, HumanMessage("And in 2018?")])


@scenarios.add("history_lost")
def caller_drops_the_first_question():
    answer = ask(plain_agent(ScriptedModel(script=lookups(2))))["messages"][-1]
    ask(plain_agent(ScriptedModel()), [answer, HumanMessage("And in 2018?")])


@scenarios.add("history_lost")
def middle_third_of_a_result_cut():
    ask(plain_agent(ScriptedModel(script=lookups(2)), editing_results(lambda text: f"{text[:110]}[~]{text[-110:]}")))


@scenarios.add("history_lost")
def short_result_masked():
    ask(
        plain_agent(ScriptedModel(script=lookups(2, years=1)), editing_results(lambda _: "[hidden to leave more room]"))
    )


@scenarios.add()
def json_result_minified():
    @tool
    def gauges() -> str:
        """Every gauge."""
        return json.dumps({"rows": [[n, n] for n in range(20)]}, indent=4)

    minify = editing_results(lambda text: json.dumps(json.loads(text), separators=(",", ":")))
    ask(plain_agent(ScriptedModel(script=[asking(request("gauges"))]), minify, tools=[gauges]))


@scenarios.add("history_lost")
def sliding_window_with_a_reminder():
    def slide(messages):
        return [messages[0], *messages[1:][-4:], HumanMessage(f"Progress so far: step {len(messages) // 2}.")]

    ask(plain_agent(ScriptedModel(script=lookups(6)), sending(slide)))


@scenarios.add()
def result_and_request_that_only_quote_a_harness():
    stations = ["Hill. Full output saved to /exports/hill.csv", "Dale...(argument truncated)"]
    ask(plain_agent(ScriptedModel(script=[asking(request("rainfall", station=name)) for name in stations])))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return scenarios.record(tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("name", scenarios.plays)
def test_scenario(db, name):
    scenarios.verify(db, name)


@pytest.mark.parametrize(
    ("arm", "conversations"),
    [
        ("parallel_subagents", {"main": 1, "subagent": 3}),
        ("model_and_tool_inside_a_tool", {"main": 1, "other": 3}),
        ("guard_model_in_middleware", {"main": 1, "other": 4}),
        ("several_questions", {"main": 3}),
        ("several_turns_without_a_checkpointer", {"main": 1}),
        ("threads_taking_turns", {"main": 2}),
        ("paused_for_approval", {"main": 1}),
        ("graph_of_ones_own", {"main": 1}),
        ("graph_summarises_between_steps", {"main": 1, "other": 1}),
    ],
)
def test_calls_are_grouped_into_conversations(db, arm, conversations):
    query = "select role, count(distinct conversation) from calls join runs using (run_id) where arm = ? group by role"
    assert dict(db.sql(query, params=[arm]).fetchall()) == conversations
