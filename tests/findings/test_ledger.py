"""Each fate of the ledger, in loops of one's own: a loss beside its healthy look-alike."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

import rotwatch
from agents import GOOD_SUMMARY, TASK, ScriptedModel, asking, lookups, rainfall, readings, request

SYSTEM = SystemMessage("You answer questions on rainfall for the water board. Quote each figure with its year.")
COLLEAGUE = SystemMessage("Write reports for councillors, in plain words and with no tables.")
QUESTIONS = ["Suggest three gauges for a windy roof in Leith.", "Which of those needs the least cleaning?"]
ANSWERS = ["A tipping bucket, a weighing gauge or an optical one.", "The optical gauge, since it has no funnel."]
FOLLOW_UP = "What does the one you recommended cost?"


@tool
def recall(key: str) -> str:
    """Brings a stored result back."""
    return key


def loop(edit=list, script=None, results=None, tools=(rainfall,), later_tools=None, config=None):
    """Looks stations up, and has `edit` change the history before the fourth call."""
    model, history = ScriptedModel(script=script or lookups(5)), [SYSTEM, HumanMessage(TASK)]
    for step in range(20):
        if step == 3:
            history, tools = edit(history), later_tools or tools
        reply = model.bind_tools(tools).invoke(history, config)
        if not reply.tool_calls:
            return
        [asked] = reply.tool_calls
        result = (results or {}).get(step) or readings(asked["args"]["station"])
        history = [*history, reply, ToolMessage(result, tool_call_id=asked["id"])]


def as_text(history, limit=None):
    lines = (f"{each.type}: {each.text[:limit]} {getattr(each, 'tool_calls', '')}" for each in history[2:])
    return [*history[:2], HumanMessage("\n".join(lines))]


def stubbed(text):
    return lambda history: [*history[:3], ToolMessage(text, tool_call_id=history[3].tool_call_id), *history[4:]]


def offloaded(brings_back):
    script = [*lookups(3), asking(request("recall", key="/kept/r-17.txt"))]
    stub = stubbed("Moved to /kept/r-17.txt. Use recall to see it.")
    loop(stub, script, {3: brings_back}, tools=(rainfall, recall))


def unchanged(edit):
    loop(edit, [*lookups(3), *lookups(1)], {3: "Unchanged since the last read. See the earlier result above."})


def without_the_first_lookup(history):
    return [*history[:2], *history[4:]]


def sent_once(text):
    model, history = ScriptedModel(script=lookups(3)).bind_tools([rainfall]), [SYSTEM, HumanMessage(TASK)]
    for step in range(4):
        reply = model.invoke([*history, HumanMessage(text)] if step == 1 else history)
        history += [reply, *(ToolMessage(readings(f"Station{step}"), tool_call_id=c["id"]) for c in reply.tool_calls)]


def chat(last, keeps=lambda history: history, before_last=lambda history: history, config=None):
    history = [SYSTEM]
    for question, answer in zip([*QUESTIONS, last], [*ANSWERS, "About 900 pounds, with its mast."], strict=True):
        history = [*(before_last(history) if question == last else history), HumanMessage(question)]
        history = keeps([*history, ScriptedModel(summary=answer).invoke(history, config)])


def two_turns(keeps):
    model, history = ScriptedModel(script=[*lookups(2), "Station1 had the most."]).bind_tools([rainfall]), [SYSTEM]
    history.append(HumanMessage(TASK))
    for step in range(3):
        history.append(reply := model.invoke(history))
        history += [ToolMessage(readings(f"Station{step}"), tool_call_id=each["id"]) for each in reply.tool_calls]
    model.invoke([*keeps(history), HumanMessage("And which had the least?")])


def scratchpad(keeps, task_stays=True):
    steps = []
    for number in range(4):
        task = TASK if task_stays or number < 3 else ""
        thought = f"Thought: Station{number} is next.\nAction: rainfall[Station{number}]"
        ScriptedModel(summary=thought).invoke("\n".join([SYSTEM.text, task, *keeps(steps), "Take one step."]))
        steps.append(f"{thought}\nObservation: {readings(f'Station{number}')}")


def summarised(*replies, shown=lambda history: history, finish_reasons=("stop", "stop")):
    def edit(history):
        asked, said = [SystemMessage("Summarise."), *shown(history[1:-2]), HumanMessage("Write it now.")], []
        for text, reason in zip(replies, finish_reasons, strict=False):
            reply = AIMessage(text, response_metadata={"finish_reason": reason})
            asked += [ScriptedModel(summary=reply).invoke(asked), HumanMessage("Go on, or check it.")]
            said = [*said, text] if "length" in finish_reasons else [text]
        return [SYSTEM, HumanMessage("".join(said)), *history[-2:]]

    loop(edit)


def newest_only(wrap):
    history = [SYSTEM]
    for question, answer in zip(QUESTIONS * 2, [*ANSWERS, "The same three.", "Still the optical one."], strict=True):
        reply = ScriptedModel(summary=answer).invoke([*history, HumanMessage(wrap.format(question))])
        history += [HumanMessage(question), reply]


def only_the_last_observation():
    history, readers = [HumanMessage(TASK)], "Amara Bogdan Chiyo Dafydd Esra Femi Gunnar Hana"
    for number in range(4):
        model = ScriptedModel(script=lookups(1, first=number) if number < 3 else ()).bind_tools([rainfall])
        model.invoke([SYSTEM, *(history if number < 3 else history[-1:])])
        rows = " ".join(f"{name} read {len(name) * 137 + number * 31}" for name in readers.split())
        asked = AIMessage(f"Calling rainfall with station Station{number} and years 25, as read by {readers}")
        history += [asked, HumanMessage(f"Observation: {rows if number == 2 else readings(str(number))}")]


def few_shot():
    examples = [SYSTEM, HumanMessage("It poured in Oban."), AIMessage("weather: wet, with floods on the roads")]
    for town in ("Perth", "Leith", "Wick"):
        ScriptedModel(summary="Weather - wet, with floods on the roads").invoke([*examples, HumanMessage(town)])


LOST, HEALTHY = {"history_lost"}, set()
# Name -> how it is played, the kinds of error, and a fate that some message must meet.
CASES = {
    "rewrapped as text": (lambda: loop(as_text), HEALTHY, "rewritten"),
    "cut as it is rewrapped": (lambda: loop(lambda history: as_text(history, 90)), LOST, None),
    "dropped as a tool is added": (
        lambda: loop(without_the_first_lookup, later_tools=(rainfall, recall)),
        LOST,
        "removed",
    ),
    "handed over whole": (lambda: loop(lambda h: [COLLEAGUE, *h[1:]], later_tools=(recall, rainfall)), HEALTHY, None),
    "handed over bare": (lambda: loop(lambda h: [COLLEAGUE, h[1]], later_tools=(recall, rainfall)), LOST, "removed"),
    "system prompt gone": (lambda: loop(lambda history: history[1:]), LOST, "removed"),
    "system prompt cut": (lambda: loop(lambda h: [SystemMessage(SYSTEM.text[:30]), *h[1:]]), LOST, "cleared"),
    "system prompt added to": (
        lambda: loop(lambda h: [SystemMessage(f"{SYSTEM.text} Be brief."), *h[1:]]),
        HEALTHY,
        None,
    ),
    "duplicate removed": (lambda: loop(without_the_first_lookup, [*lookups(2), *lookups(1)]), HEALTHY, None),
    "reference works": (lambda: offloaded(readings("Station0")), HEALTHY, "offloaded"),
    "reference is dead": (lambda: offloaded("Nothing is kept under that key."), {"offload_lost"}, "offloaded"),
    "points to a copy": (lambda: unchanged(list), HEALTHY, None),
    "points to nothing": (lambda: unchanged(without_the_first_lookup), {"history_lost", "offload_lost"}, None),
    "reminder sent once": (lambda: sent_once("Two steps are left."), HEALTHY, None),
    "correction sent once": (lambda: sent_once("Sorry, I meant 2018."), LOST, "removed"),
    "lookups closed": (lambda: two_turns(lambda history: [*history[:2], history[-1]]), HEALTHY, "closed"),
    "some lookups dropped": (lambda: two_turns(without_the_first_lookup), LOST, "removed"),
    "a new question": (lambda: chat("How high is Ben Nevis?", before_last=lambda history: history[:1]), HEALTHY, None),
    "a follow-up alone": (
        lambda: chat(FOLLOW_UP, before_last=lambda history: history[:1], config={"metadata": {"thread_id": "roof"}}),
        LOST,
        "removed",
    ),
    "replies never saved": (lambda: chat(FOLLOW_UP, keeps=lambda history: history[:-1]), LOST, "removed"),
    "a template around the newest": (
        lambda: newest_only("Context: gauges rust. Question: {} /no_think"),
        HEALTHY,
        "closed",
    ),
    "examples that a reply equals": (few_shot, HEALTHY, None),
    "a figure cleared": (lambda: loop(stubbed("[cleared, 12 tokens]"), results={0: "2"}), LOST, "cleared"),
    "cut, with a hint": (
        lambda: loop(stubbed("[Cut. Use recall or head/tail.]"), tools=(rainfall, recall)),
        LOST,
        "cleared",
    ),
    "task lost before a footer": (lambda: scratchpad(list, task_stays=False), LOST, None),
    "only the last observation": (only_the_last_observation, {"history_lost"}, "removed"),
    "scratchpad grows": (lambda: scratchpad(list), HEALTHY, "rewritten"),
    "scratchpad overwritten": (lambda: scratchpad(lambda steps: steps[-1:]), LOST, None),
    "summary confirmed": (lambda: summarised(GOOD_SUMMARY, GOOD_SUMMARY), HEALTHY, "summarised"),
    "verdict for a summary": (lambda: summarised(GOOD_SUMMARY, "All correct, no changes."), {"summary_unusable"}, None),
    "summary completed": (
        lambda: summarised(GOOD_SUMMARY[:45], GOOD_SUMMARY[45:], finish_reasons=("length", "stop")),
        HEALTHY,
        "summarised",
    ),
    "a newline for a summary": (lambda: summarised("\n"), {"summary_unusable"}, None),
    "summariser shown the end": (lambda: summarised(GOOD_SUMMARY, shown=lambda h: h[-2:]), {"summary_blind"}, None),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("ledger")
    for arm, (play, _, _) in CASES.items():
        with rotwatch.record(store, arm=arm, window=128_000):
            play()
    with rotwatch.record(store, arm="no thread", window=128_000):
        chat(FOLLOW_UP, before_last=lambda history: history[:1])
    return rotwatch.connect(store)


def column(db, arm, name, view, where="true"):
    query = f"select {name} from {view} join runs using (run_id) where arm = ? and {where}"
    return {value for (value,) in db.execute(query, [arm]).fetchall()}


@pytest.mark.parametrize("arm", CASES)
def test_fates(db, arm):
    _, errors, fate = CASES[arm]
    assert column(db, arm, "kind", "findings", "severity = 'error'") == errors
    assert errors or not column(db, arm, "kind", "checks", "stops_gate")
    assert fate is None or fate in column(db, arm, "fate", "departures")


def test_a_follow_up_that_comes_alone_and_names_no_thread_stops_the_gate(db):
    assert column(db, "no thread", "kind", "checks", "stops_gate") == {"history_lost"}


def test_a_lost_system_prompt_has_a_remedy_of_its_own(db):
    [remedy] = column(db, "system prompt gone", "remedy", "findings", "kind = 'history_lost'")
    assert remedy.startswith("Send the whole system prompt")
