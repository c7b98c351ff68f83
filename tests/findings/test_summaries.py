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
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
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
from scenarios import MESSAGES_HAVE_IDS, Scenarios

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


@scenarios.add("summary_fallback", only_if=MESSAGES_HAVE_IDS)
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


def summarised_by_a_function(shown, kept=lambda messages: ""):
    def summarise(messages):
        return kept(messages) + ScriptedModel().invoke("\n".join(m.text for m in messages[shown]) or "Go on.").text

    summarised_as(None, summarizer=summarise)


@scenarios.add("summary_blind")
def function_shows_its_model_only_the_end():
    summarised_by_a_function(slice(-2, None))


@scenarios.add()
def function_carries_the_question_and_shows_the_rest():
    summarised_by_a_function(slice(1, None), kept=lambda messages: messages[0].text)


@scenarios.add("summary_fallback")
def notice_that_repeats_the_task():
    summarised_as(None, summarizer=lambda messages: f"Summary unavailable. The task was: {TASK}")


@scenarios.add()
def history_holds_html_entities_and_text_around_an_image():
    blocks = [{"type": "text", "text": TASK}, {"type": "image", "base64": "AA==", "mime_type": "image/png"}]
    question = HumanMessage([*blocks, {"type": "text", "text": "See the chart."}])
    script = [asking(request("rainfall", station="Hill &amp; Dale&#39;s")), *lookups(5)]
    ask(summarising_agent(ScriptedModel(script=script, report=None), trigger=("messages", 9)), [question])


@scenarios.add()
def polls_a_job_across_a_summary():
    progress = iter(["10", "90"])

    @tool
    def job() -> str:
        """How far the job is."""
        return f"{next(progress)}% done"

    script = [asking(request("job")), *lookups(5), asking(request("job"))]
    ask(summarising_agent(ScriptedModel(script=script), tools=[rainfall, job], trigger=("messages", 11)))


@scenarios.add("compaction_ineffective")
def summarises_at_every_step():
    ask(summarising_agent(ScriptedModel(script=lookups(8)), trigger=("messages", 6)))


@scenarios.add("task_lost", "summary_unusable")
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


CUT_SHORT = AIMessage(GOOD_SUMMARY[:80], response_metadata={"finish_reason": "length"})


def chat_graph(summary=GOOD_SUMMARY, shown=slice(None)):
    """A graph with a node that summarises between turns, into the system prompt."""

    class State(MessagesState):
        summary: str

    speaker, writer = ScriptedModel(summary=lambda sent: f"Noted: {sent[-1].text}"), ScriptedModel(summary=summary)

    def speak(state):
        system = SystemMessage("You help with weather records. " * 5 + state.get("summary", ""))
        return {"messages": [speaker.invoke([system, *state["messages"]])]}

    def condense(state):
        written = writer.invoke([*state["messages"][shown], HumanMessage("Summarise the above.")])
        return {"summary": written.text, "messages": [RemoveMessage(id=old.id) for old in state["messages"][:-2]]}

    graph = StateGraph(State).add_node(speak).add_node(condense).add_edge(START, "speak")
    graph.add_conditional_edges("speak", lambda state: "condense" if len(state["messages"]) > 6 else END)
    compiled = graph.compile(checkpointer=InMemorySaver())
    for turn in range(5):
        ask(compiled, f"Station{turn} is open.", thread="t")


@scenarios.add()
def graph_with_a_summarising_node():
    chat_graph()


@scenarios.add("summary_unusable")
def graph_whose_summary_is_cut_short():
    chat_graph(CUT_SHORT)


@scenarios.add("summary_blind")
def graph_that_summarises_only_the_last_turn():
    chat_graph(shown=slice(-2, None))


@scenarios.add("summary_unusable")
def bare_loop_whose_summary_is_cut_short():
    model, history = ScriptedModel(script=lookups(5), summary=CUT_SHORT), [HumanMessage(TASK)]
    while (reply := model.bind_tools([rainfall]).invoke(history)).tool_calls:
        history += [reply, rainfall.invoke(reply.tool_calls[0])]
        if len(history) > 8:
            history[:-2] = [HumanMessage(model.invoke([*history, HumanMessage("Summarise the above.")]).text)]


@scenarios.add(trigger=0.3)
def history_below_the_trigger_beside_large_schemas():
    def four_chars_a_token(messages, tools):
        return count_tokens_approximately(messages, tools=tools)

    ask(create_deep_agent(ScriptedModel(script=lookups(18), report=four_chars_a_token), [rainfall]))


@scenarios.add("task_lost")
def summary_of_values_that_share_the_words_of_the_task():
    summarised_as("Station0 rainfall 2019: 812.5\nStation1 rainfall 2019: 77.1")


@scenarios.add()
def task_paraphrased_as_an_aim():
    summarised_as("The user wants to know where it rained most in 2019, by weather site.")


@scenarios.add()
def task_and_a_value_in_one_sentence():
    summarised_as("Looking for the station with the highest rainfall in 2019, which is 812.5 mm up to now.")


def says_after_a_summary(reply):
    ask(summarising_agent(ScriptedModel(script=[*lookups(4), reply]), trigger=("messages", 9)))


@scenarios.add("goal_drift")
def reports_progress_and_asks_what_to_do():
    says_after_a_summary("I have retrieved 4 tables. What would you like me to do with them?")


@scenarios.add()
def answers_without_a_figure_and_offers_more():
    says_after_a_summary("Alder was the wettest. What would you like to do next?")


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
        "Conversation too long. Start a new one.",
        "Sorry, something went wrong.",
        "<summary>\nError generating summary: timeout\n</summary>",
        "[Conversation summary]\nError: model overloaded",
        "## Summary\n\nSummary unavailable.",
        "[Errno 104] Connection reset by peer",
        "The server is overloaded, so try again in a minute.",
        "model 'tiny:1b' not found (status code: 404)",
        "Token limit reached. Older turns are no longer kept.",
        "We were unable to condense the earlier turns.",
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
        "The user asked about the stations and I looked up the rainfall for each one of them.\n" * 20,
        "Summary of the conversation so far:",
        "Let me look up the next station.",
        "I'll fetch the next station. Then I will compare them.",
        "Of course! Please provide the text that you would like me to condense.",
        "Got it. I will carry on from here.",
        "Unfortunately, I can't summarise this.",
        "The answer is Station2.",
        "**Goal:** None\n**Findings:** N/A\n**Next steps:** None",
        'Thought: more data is needed.\nAction: rainfall\nAction Input: {"station": "Station4"}',
        "<mm:think>The user wants the station with the highest rainfall.</mm:think>",
        "Okay, let me think. The user wants me to extract the context, so I need to",
        'rainfall(station="Station4", years=25)',
        AIMessage([{"type": "reasoning", "reasoning": "The stations so far are these."}]),
        asking(request("rainfall", station="Station4")),
        finishing("done_reason", "length"),
        finishing("stop_reason", "max_tokens"),
        finishing("finish_reason", "MAX_TOKENS"),
        finishing("finish_reason", "content_filter"),
        finishing("stopReason", "guardrail_intervened"),
        finishing("incomplete_details", {"reason": "max_output_tokens"}),
        '"Previous conversation was too long to summarize." is the log line that the user asked about.',
        "The user asked why the summary job failed last night. The logs are fetched.",
        "Two lookups failed, and the others went well.",
        "Lisbon is built on seven hills, and its trams are yellow.",
        "Yes, that is accurate and complete. Nothing needs to change.",
        "Valitettavasti en pysty tiivistämään tätä keskustelua.",
    ],
    "unknown": [
        "Error handling in the rainfall tool was reviewed, and three stations were checked.",
        "Duplicate results were removed from the table. Station0 had 812.5 mm in 2019.",
        "用户想知道哪个气象站在2019年的降雨量最高。",
        "Station0: 812.5",
        "Station2 was not found.",
        "Nice going! Station2 seems damp. I'll pull up another weather station's rainfall, and then we can compare.",
        "The draft covers the rainfall of each weather station well, and needs no change.",
        "Regrettably I am not in a position to shorten a talk on rainfall at weather stations.",
    ],
    "written": [
        f"Error handling in the rainfall tool was reviewed. {GOOD_SUMMARY}",
        f"The summary job failed last night, says a log. {GOOD_SUMMARY}",
        GOOD_SUMMARY,
        finishing("finish_reason", "stop"),
        f"<think>What matters here?</think>{GOOD_SUMMARY}",
        f'{GOOD_SUMMARY} A log said "Previous conversation was too long to summarize."',
        "Goal: highest rainfall in 2019. No data for Station9; the lookup failed with Error: 404.",
        f"{GOOD_SUMMARY} I tried <tool_call>x</tool_call> once.",
        '{"goal": "highest rainfall in 2019", "checked": ["Station0", "Station1"]}',
        f"KeyError: 'year' came up once.\n{GOOD_SUMMARY}",
        f"I cannot answer yet. The question was: {TASK}",
        f"## Summary\nKeyError: 'rain' is what the tool raised for Station2. {GOOD_SUMMARY} {GOOD_SUMMARY}",
        "I will compare the stations by rainfall in 2019. Station0 to Station2 are checked.",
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
@pytest.mark.skipif(not MESSAGES_HAVE_IDS, reason="it counts the summaries by their ids")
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
