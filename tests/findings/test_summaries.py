import asyncio
from contextlib import nullcontext

import pytest
from deepagents import create_deep_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    before_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES

import rotwatch
from agents import (
    GOOD_SUMMARY,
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
    trimmed_agent,
)
from scenarios import Scenarios

scenarios = Scenarios()


def summarised_as(summary, **settings):
    model = ScriptedModel(script=lookups(4), summary=summary)
    settings = {"trigger": ("messages", 8), "keep": ("messages", 2), "trim_tokens_to_summarize": None} | settings
    ask(plain_agent(model, SummarizationMiddleware(model, **settings)))


def home_made(write, kind=HumanMessage):
    """A summariser that marks nothing, as other harnesses have."""

    @before_model
    def compact(state, runtime):
        if len(state["messages"]) < 8:
            return None
        old, kept = state["messages"][:-2], state["messages"][-2:]
        return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), kind(write(old)), *kept]}

    return compact


@scenarios.add("summary_fallback")
def default_trim():
    ask(trimmed_agent(ScriptedModel(script=lookups(24))))


@scenarios.add("summary_fallback")
def default_trim_in_a_subagent():
    delegate = asking(request("task", description="Check many stations for rain.", subagent_type="general-purpose"))
    ask(trimmed_agent(ScriptedModel(script=[delegate, *lookups(24)])))


@scenarios.add("summary_fallback")
def unmarked_placeholder():
    ask(plain_agent(ScriptedModel(script=lookups(5)), home_made(lambda old: "[Earlier messages were truncated]")))


@scenarios.add("summary_fallback")
def summariser_raised_and_a_text_stood_in():
    model = ScriptedModel(summary=ValueError("busy"))

    def summarise(messages):
        try:
            return model.invoke(messages).text
        except ValueError:
            return "The conversation concerned rainfall at weather stations."

    summarised_as(None, summarizer=summarise)


@scenarios.add("summary_missing", trigger=0.4)
def trigger_never_fires():
    ask(create_deep_agent(ScriptedModel(script=lookups(13)), [rainfall]))


@scenarios.add("summary_missing", trigger=0.3)
def summary_covers_only_the_question():
    batch = asking(*[request("rainfall", station=f"Station{n}") for n in range(11)])
    ask(summarising_agent(ScriptedModel(script=[batch]), trigger=("tokens", 4000)))


@scenarios.add("summary_blind")
def trim_hides_the_first_turn():
    history = [HumanMessage(TASK)]
    for turn in range(3):
        lookup = request("rainfall", station=f"Station{turn}")
        history += [
            asking(lookup),
            ToolMessage(readings(f"Station{turn}"), tool_call_id=lookup["id"]),
            HumanMessage("Go on."),
        ]
    model = ScriptedModel()
    trimming = SummarizationMiddleware(
        model, trigger=("messages", 8), keep=("messages", 1), trim_tokens_to_summarize=200
    )
    ask(plain_agent(model, trimming), history)


@scenarios.add("summary_blind")
def home_made_summariser_reads_only_the_end():
    writer = ScriptedModel()
    ask(plain_agent(ScriptedModel(script=lookups(5)), home_made(lambda old: writer.invoke(old[-1].text).text)))


@scenarios.add("compaction_ineffective")
def summarises_at_every_step():
    ask(summarising_agent(ScriptedModel(script=lookups(8)), trigger=("messages", 6)))


@scenarios.add("task_lost")
def summary_without_the_task():
    summarised_as("Some tables of numbers were fetched one after another.")


@scenarios.add("goal_drift")
def asks_what_to_do():
    script = [*lookups(4), "How can I help you today?"]
    ask(summarising_agent(ScriptedModel(script=script), trigger=("messages", 9)))


@scenarios.add("refetch")
def looks_up_again():
    ask(summarising_agent(ScriptedModel(script=lookups(6) + lookups(1)), trigger=("messages", 11)))


@scenarios.add(trigger=0.75)
def untrimmed():
    ask(summarising_agent(ScriptedModel(script=lookups(30))))


@scenarios.add(trigger=0.75)
def untrimmed_async():
    agent = summarising_agent(ScriptedModel(script=lookups(16)))
    asyncio.run(agent.ainvoke({"messages": [("user", TASK)]}, {"recursion_limit": 500}))


@scenarios.add()
def summariser_retried():
    replies = iter([ConnectionError("reset"), GOOD_SUMMARY])
    model = ScriptedModel(summary=lambda _: next(replies)).with_retry(wait_exponential_jitter=False)
    summarised_as(None, summarizer=lambda messages: model.invoke(messages).text)


@scenarios.add()
def call_after_a_summary_retried():
    script = [*lookups(4), ConnectionError("reset"), *lookups(1, first=4)]
    retry = ModelRetryMiddleware(initial_delay=0, retry_on=(ConnectionError,))
    ask(summarising_agent(ScriptedModel(script=script), retry, trigger=("messages", 9)))


@scenarios.add()
def home_made_summariser():
    writer = ScriptedModel()
    compact = home_made(lambda old: "Summary: " + writer.invoke("\n".join(m.text for m in old)).text, SystemMessage)
    ask(plain_agent(ScriptedModel(script=lookups(9)), compact))


@scenarios.add()
def summariser_asked_inside_the_model_node():
    writer = ScriptedModel()

    class Compact(AgentMiddleware):
        summary = None

        def wrap_model_call(self, request, handler):
            if len(request.messages) >= 7:
                self.summary = self.summary or HumanMessage(
                    writer.invoke(str([m.text for m in request.messages[:5]])).text
                )
                request = request.override(messages=[self.summary, *request.messages[5:]])
            return handler(request)

    ask(plain_agent(ScriptedModel(script=lookups(5)), Compact()))


@scenarios.add()
def summary_sent_under_a_new_id_at_each_call():
    def compact(request, handler):
        if len(request.messages) >= 7:
            request = request.override(messages=[HumanMessage(f"Summary: {GOOD_SUMMARY}"), *request.messages[5:]])
        return handler(request)

    ask(plain_agent(ScriptedModel(script=lookups(6)), wrap_model_call(compact)))


@scenarios.add("compaction_ineffective")
def summary_rewritten_word_for_word():
    ask(summarising_agent(ScriptedModel(script=lookups(3)), trigger=("messages", 3), keep=("messages", 2)))


@scenarios.add()
def repeats_a_lookup_that_is_still_in_view():
    ask(plain_agent(ScriptedModel(script=lookups(3) + lookups(3))))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return scenarios.record(tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("name", scenarios.plays)
def test_scenario(db, name):
    scenarios.verify(db, name)


def finishing(reason_key, reason):
    return AIMessage(
        "The user wants the station with the highest rainfall. So far", response_metadata={reason_key: reason}
    )


OUTCOMES = {
    "fallback": [
        "Previous conversation was too long to summarize.",
        "No previous conversation history.",
        "Error generating summary: Connection refused",
        "Error: 429 Too Many Requests",
        "httpx.ReadTimeout: timed out",
        "Traceback (most recent call last):\n  File 'x.py', line 1\nValueError: bad",
        '{"error": {"message": "overloaded"}}',
        "An error occurred while summarizing the conversation.",
        "[Summary unavailable]",
        "(no summary available)",
        "Summary generation failed. 14 messages were removed to free space.",
        "Unable to generate summary due to an error.",
        "[Previous conversation history was truncated due to length]",
        "Context contained 42 messages (3 oversized). Summary unavailable due to size limits.",
        "Failed to summarize conversation.",
        "<earlier messages omitted>",
    ],
    "unusable": [
        "",
        " \n",
        "OK",
        "<think>The user wants the highest rainfall, so I should list the stations.</think>",
        "<think>Let me go through the stations one at a time",
        '<tool_call>{"name": "rainfall", "arguments": {"station": "Station4"}}</tool_call>',
        '{"name": "rainfall", "arguments": {"station": "Station4"}}',
        "<function=rainfall><parameter=station>Station4</parameter></function>",
        "[TOOL_CALLS]rainfall[ARGS]{}",
        "## SESSION INTENT\nNone\n\n## SUMMARY\nNone\n\n## NEXT STEPS\nNone",
        "I'm sorry, but I can't help with that.",
        "I cannot summarize this conversation.",
        "Please provide the conversation that you want summarised.",
        "ANSWER: Station2, 1840.2",
        "rain and " * 300,
        AIMessage([{"type": "reasoning", "reasoning": "The stations so far are these."}]),
        asking(request("rainfall", station="Station4")),
        finishing("done_reason", "length"),
        finishing("stop_reason", "max_tokens"),
        finishing("finish_reason", "MAX_TOKENS"),
        finishing("finish_reason", "content_filter"),
        finishing("stopReason", "guardrail_intervened"),
        finishing("incomplete_details", {"reason": "max_output_tokens"}),
    ],
    "written": [
        GOOD_SUMMARY,
        finishing("finish_reason", "stop"),
        f"<think>What matters here?</think>{GOOD_SUMMARY}",
        f'{GOOD_SUMMARY} A log said "Previous conversation was too long to summarize."',
        '"Previous conversation was too long to summarize." is the log line that the user asked about.',
        "The user asked why the summary job failed last night. The logs are fetched.",
        "Error handling in the rainfall tool was reviewed, and three stations were checked.",
        "Duplicate results were removed from the table. Station0 had 812.5 mm in 2019.",
        "Goal: highest rainfall in 2019. No data for Station9; the lookup failed with Error: 404.",
        f"{GOOD_SUMMARY} I tried <tool_call>x</tool_call> once.",
        '{"goal": "highest rainfall in 2019", "checked": ["Station0", "Station1"]}',
        "用户想知道哪个气象站在2019年的降雨量最高。",
        "Station0: 812.5",
    ],
}
CASES = [(outcome, summary) for outcome, summaries in OUTCOMES.items() for summary in summaries]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for index, (_, summary) in enumerate(CASES):
        with rotwatch.record(store, task=str(index)):
            summarised_as(summary)
    return dict(
        rotwatch.connect(store).sql("select task::int, outcome from compactions join runs using (run_id)").fetchall()
    )


@pytest.mark.parametrize("index", range(len(CASES)))
def test_outcome(outcomes, index):
    assert outcomes[index] == CASES[index][0], CASES[index][1]


@pytest.mark.parametrize("harness", ["deepagents", "langchain"])
@pytest.mark.parametrize("trim", [None, 20])
def test_turns_recorded_apart_count_each_compaction_once(tmp_path, harness, trim):
    def converse(recording):
        model = ScriptedModel(script=[step for turn in range(6) for step in [*lookups(1, first=turn), f"Done {turn}."]])
        settings = {"trigger": ("messages", 8), "keep": ("messages", 3), "trim_tokens_to_summarize": trim}
        if harness == "deepagents":
            agent = summarising_agent(model, checkpointer=InMemorySaver(), **settings)
        else:
            agent = plain_agent(model, SummarizationMiddleware(model, **settings), checkpointer=InMemorySaver())
        summaries = set()
        model.report = lambda messages, tools: summaries.update(
            m.id for m in messages if "lc_source" in m.additional_kwargs
        )
        for _ in range(6):
            with recording():
                ask(agent, thread="t")
        return len(summaries)

    made = converse(lambda: rotwatch.record(tmp_path, arm="apart"))
    with rotwatch.record(tmp_path, arm="together"):
        converse(nullcontext)
    db = rotwatch.connect(tmp_path)
    assert made >= 3
    assert db.sql("select sum(compactions) from run_metrics group by arm").fetchall() == [(made,), (made,)]
    assert not db.sql("from findings where kind in ('history_lost', 'orphan_tool_result')").fetchall()
