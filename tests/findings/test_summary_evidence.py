"""A summary passes on evidence: in any language, in any wrapper, marked or not, and whatever was redacted."""

import json
import re
from functools import partial

import pytest
from langchain.agents.middleware import SummarizationMiddleware, before_model, wrap_model_call, wrap_tool_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

import rotwatch
from agents import GOOD_SUMMARY, TASK, ScriptedModel, ask, lookups, plain_agent, readings

REFUSAL = "I'm sorry, but I can't summarise this conversation."
VALUES = "; ".join(f"Station{n} had {readings(f'Station{n}').splitlines()[2][5:]}" for n in range(2))
CHINESE_TASK = "哪个气象站在2019年记录的降雨量最高"
SPANISH_TASK = "¿Qué estación meteorológica registró la mayor precipitación durante el invierno?"
CLAUDE_CODE = (
    "<system-reminder>\nToday is a weekday, and the project has notes on the weather.\n</system-reminder>\n"
    "This session is being continued from a previous conversation that ran out of context.\n\nSummary:\n{}\n\n"
    "Recent messages are preserved verbatim.\n\n" + "A paragraph that a later release added, at some length. " * 9
)
CODEX = "Another language model started to solve this problem, and wrote this for your analysis:\n{}"
CASES = {}


def case(name, play, *args, record=None, **expected):
    """`expected` gives the result of some checks. No other error may be found."""
    CASES[name] = (partial(play, *args), record or {}, expected)


def ending(text, reason):
    return AIMessage(text, response_metadata={"finish_reason": reason})


def marked(reply, task=TASK, **settings):
    model = ScriptedModel(script=lookups(4), summary=reply)
    settings |= {"trigger": ("messages", 8), "keep": ("messages", 2), "trim_tokens_to_summarize": None}
    ask(plain_agent(model, SummarizationMiddleware(model, **settings)), task)


def by_function(text, task=TASK):
    marked(None, task, summarizer=lambda messages: text)


def compacting(replace, steps=4):
    """Middleware of one's own, which puts `replace(old)` before the last two messages."""

    @before_model
    def compact(state, runtime):
        if sum(message.type != "system" for message in state["messages"]) >= 8:
            old, kept = state["messages"][:-2], state["messages"][-2:]
            return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *replace(old), *kept]}
        return None

    ask(plain_agent(ScriptedModel(script=lookups(steps)), compact))


def transcript(messages):
    return "\n".join(f"{message.type}: {message.text}" for message in messages)


def write(text, reply=GOOD_SUMMARY):
    return ScriptedModel(summary=reply).invoke(f"Shorten what follows, and keep each figure.\n{text}").text


def unmarked(text, kind=HumanMessage):
    compacting(lambda old: [kind(text)])


def wrapped(wrapper, reply):
    compacting(lambda old: [HumanMessage(wrapper.format(write(transcript(old), reply)))])


SOUND = {"summary_fallback": "passed", "summary_unusable": "passed", "history_lost": "passed"}
FALLBACK, UNUSABLE = {"summary_fallback": "failed"}, {"summary_unusable": "failed"}
UNDECIDED = {"summary_fallback": "passed", "summary_unusable": "stops"}
LOST = {"history_lost": "failed", "summary_fallback": "passed"}

for text in [
    "We made some room.",
    "The lookup of Station1 failed to condense.",
    "Der Verlauf wurde gekürzt, um Platz zu schaffen.",
    "上下文已重置",
    "Fehler beim Verarbeiten von Station1",
    f"Kein Überblick vorhanden. Die Aufgabe war: {TASK}",
    f"We made some room. The user asked: {TASK}",
    "The context was reset while we sought the weather station with the highest rainfall.",
]:
    case(f"function gives {text}", by_function, text, **FALLBACK)
for text in [
    GOOD_SUMMARY,
    VALUES,
    f"{TASK}\nThree lookups are done.",
    f"已查询 {VALUES}",
    f"Goal: {TASK}",
]:
    case(f"function gives {text}", by_function, text, **SOUND)

case("function gives one name", by_function, "Station1 was looked up.", **UNDECIDED)
case("Chinese", marked, "用户想知道哪个气象站的降雨量最高。已查询三个。", CHINESE_TASK, **SOUND, task_lost="unknown")
case("Spanish", marked, "Se busca la estación con mayor precipitación del invierno.", SPANISH_TASK, **SOUND)
case("translated", marked, "Gesucht wird der nasseste Ort. Station0 ist geprüft.", **UNDECIDED, task_lost="unknown")
case("Chinese refusal", marked, "抱歉。我无法总结2019年气象站的降雨量。", CHINESE_TASK, **UNDECIDED)
case("Finnish refusal", marked, "Valitettavasti en pysty tiivistämään tätä keskustelua.", **UNUSABLE)
case("odd reason", marked, ending(GOOD_SUMMARY, "went_for_lunch"), **UNDECIDED)
for reason in ["STOP", "end_turn", "FinishReason.STOP", "stopstop", "eos"]:
    case(f"reason {reason}", marked, ending(GOOD_SUMMARY, reason), **SOUND)
case("echo", marked, lambda sent: sent[0].text, **UNUSABLE)
case("echo of the start", marked, lambda sent: sent[0].text[:700], **UNUSABLE)
case("echo in own middleware", wrapped, "{}", lambda sent: sent[0].text[:700], **UNUSABLE)

for name, wrapper in {"Claude Code": CLAUDE_CODE, "Codex": CODEX, "own": f"Keep to this: {TASK}\n<<{{}}>>"}.items():
    case(f"{name} wraps a refusal", wrapped, wrapper, REFUSAL, **UNUSABLE)
    case(f"{name} wraps a summary", wrapped, wrapper, GOOD_SUMMARY, **SOUND, summary_blind="passed")
for name, wrapper in {"Claude Code": CLAUDE_CODE, "Codex": CODEX}.items():
    case(f"{name} wraps a refusal whose call is not traced", unmarked, wrapper.format(REFUSAL), **UNUSABLE)

for kind in HumanMessage, SystemMessage, AIMessage:
    case(f"{kind.__name__} with content", unmarked, VALUES, kind, **SOUND)
    case(f"{kind.__name__} without", unmarked, "Weiter geht es.", kind, **FALLBACK, history_lost="failed")
case("only the task again", unmarked, f"Task: {TASK}", **LOST)


def sliding(edit):
    def slide(request, handler):
        return handler(edit(request.override(messages=request.messages[-4:]), len(request.messages)))

    ask(plain_agent(ScriptedModel(script=lookups(5)), wrap_model_call(slide)))


def reminding(text):
    return lambda request, n: request.override(messages=[HumanMessage(text)] * (n > 4) + request.messages)


def dynamic(request, n):
    return request.override(system_message=SystemMessage(f"{TASK} Station{n // 2 - 3} and Station0 came up at {n}."))


case("reminder once the window slides", sliding, reminding("Use metric units."), **LOST)
case("reminder of the task", sliding, reminding("Find the weather station with the highest rainfall."), **LOST)
case("dynamic system prompt", sliding, dynamic, **LOST)


def in_chunks(combine, odd_reply=None, skip=None):
    def replace(old):
        text, parts = transcript(old), []
        for index, start in enumerate(range(0, len(text), 333)):
            reply = odd_reply if odd_reply and index == 1 else f"Part {index}: {GOOD_SUMMARY}"
            if index != skip:
                parts.append(write((parts[-1] if parts and combine == "refine" else "") + text[start:][:333], reply))
        return [HumanMessage({"join": "\n".join, "reduce": write, "refine": lambda p: p[-1]}[combine](parts))]

    compacting(replace)


for way in "join", "reduce", "refine":
    case(f"{way} chunks", in_chunks, way, **SOUND, summary_blind="passed")
    case(f"{way} a cut chunk", in_chunks, way, ending("The second part has the yearly", "length"), **UNUSABLE)
    case(f"{way} a refused chunk", in_chunks, way, REFUSAL, **UNUSABLE)
    case(f"{way} without one chunk", in_chunks, way, None, 1, summary_blind="failed")


def retried():
    def replace(old):
        write(transcript(old), ending(GOOD_SUMMARY[:50], "length"))
        return [HumanMessage(write(transcript(old)))]

    compacting(replace)


def escaped():
    history = json.dumps  # which writes each Chinese character as a code
    marked(None, CHINESE_TASK, summarizer=lambda old: write(history([m.text for m in old]), f"{CHINESE_TASK} 已查询"))


def piling():
    def replace(old):
        kept, rest = [m for m in old if m.type == "system"], [m for m in old if m.type != "system"]
        return [*kept, SystemMessage(write(transcript(rest), f"{GOOD_SUMMARY} This is note {len(kept)}."))]

    compacting(replace, steps=11)


case("a cut summary is asked for again", retried, **SOUND)
case("history shown as JSON", escaped, **SOUND, summary_blind="passed")
case("summaries pile up", piling, **SOUND, compaction_ineffective="failed")


def result_by_result(reply, shown=slice(None)):
    def condense(request, handler):
        result = handler(request)
        try:
            return result.model_copy(update={"content": write(result.text[shown], reply)})
        except ConnectionError:
            return result.model_copy(update={"content": "Nicht verfügbar."})

    ask(plain_agent(ScriptedModel(script=lookups(2)), wrap_tool_call(condense)))


GIST = "The rainfall was between 200 and 2500 mm in each of the years."
case("results condensed", result_by_result, GIST, history_lost="passed")
case("half of each result condensed", result_by_result, GIST, slice(150), **LOST)
for name, reply in {"refused": REFUSAL, "cut": ending(GIST, "length"), "failed": ConnectionError(), "": ""}.items():
    case(f"results condensed, {name}", result_by_result, reply, **LOST)

BLINDING = {
    "cut": lambda text: text[:60],
    "starred": lambda text: re.sub(r"\S", "*", text),
    "replaced": lambda text: "[hidden by the team]",
}
for name, redact in BLINDING.items():
    hidden = {"record": {"redact": redact}, "summary_fallback": "stops", "summary_unusable": "unknown"}
    case(f"{name} summary", marked, GOOD_SUMMARY, **hidden, task_lost="unknown")
    case(f"{name} fallback", by_function, "We made some room, as there was none.", **hidden)
LONG = {"redact": lambda text: text[:300]}
case("cut prompt", marked, GOOD_SUMMARY, record=LONG, **SOUND, summary_blind="stops")
MASKING = {"redact": lambda text: re.sub(r"\S+@\S+", "[x]", text)}
WITH_ADDRESS = f"{TASK} Write to rain.gauges@example.com"
case("masked address", marked, GOOD_SUMMARY, WITH_ADDRESS, record=MASKING, **SOUND, summary_blind="passed")
case("masked fallback", by_function, "Ask rain.gauges@example.com for room.", record=MASKING, **FALLBACK)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for index, (play, settings, _) in enumerate(CASES.values()):
        with rotwatch.record(store, arm=str(index), window=100_000, **settings):
            play()
    return rotwatch.connect(store)


@pytest.fixture(scope="module")
def results(db):
    query = """select arm::int, kind, if(stops_gate, 'stops', result), severity
        from checks join runs using (run_id) join finding_kinds using (kind)"""
    return db.sql(query).fetchall()


@pytest.mark.parametrize("name", CASES)
def test_verdicts(results, name):
    index, expected = list(CASES).index(name), CASES[name][2]
    found = {
        kind: result
        for arm, kind, result, severity in results
        if arm == index and (kind in expected or (severity, result) == ("error", "failed"))
    }
    assert found == expected


def test_only_the_stock_middleware_is_told_of_its_settings(db):
    def remedy(name):
        query = "select remedy from findings join runs using (run_id) where arm::int = ? and severity = 'error'"
        return db.sql(query, params=[list(CASES).index(name)]).fetchall()[0][0]

    assert "summary_prompt" in remedy("echo")
    assert "summary_prompt" not in remedy("echo in own middleware")
    assert "trim_tokens" not in remedy("join without one chunk")
    assert "num_predict" not in remedy("join a cut chunk")
