"""Calls that are each a trace of their own, and calls that were logged twice."""

import uuid

import pytest

from importing.support import TASK, at, import_each, of_arm, written
from importing.test_spans import chat, exchange, said, trace
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.opening import store_at

SUMMARY = "The user wants the billing parser renamed and its failing tests mended. Three pages are read."
ANSWER = said("assistant", "The parser is renamed, and each of its tests now passes again.")


def alone(span, **attributes):
    ids = {"trace_id": uuid.uuid4().hex, "span_id": "1", "parent_span_id": None}
    return span | ids | {"attributes": span["attributes"] | attributes}


def without_tools(span):
    return span | {"attributes": {key: value for key, value in span["attributes"].items() if ".tool." not in key}}


def loop(edit=lambda history: history, task=TASK, page=0, late=0.0):
    """Three calls that ask for a page, and after a pause one that answers from `edit(history)`."""
    history, spans = [said("user", task)], []
    for number in range(3):
        spans.append(chat(number + late, history, exchange(page + number)[0]))
        history = history + exchange(page + number)
    return [*map(alone, spans), alone(chat(4 + late, edit(history), ANSWER))]


def summarised(edit):
    transcript = "\n".join([f"Summarise this.\nuser: {TASK}", *(f"tool: Page {n} of the ledger." for n in range(3))])
    summariser = without_tools(chat(3, [said("user", transcript)], said("assistant", SUMMARY)))
    return [*loop(lambda history: [said("user", f"Summary: {SUMMARY}"), *edit(history)]), alone(summariser)]


def questions(**attributes):
    asked = [without_tools(chat(n, [said("user", f"Is {n} odd?")], said("assistant", "No."))) for n in (0, 2, 4)]
    return [alone(span, **attributes) for span in asked]


def as_langsmith():
    """A loop that forgets its task in the last call."""
    history, runs = [{"role": "user", "content": TASK}], []
    for number in range(4):
        request = {"id": f"call_{number}", "function": {"name": "read", "arguments": f'{{"page": {number}}}'}}
        reply = {"role": "assistant", "content": "", "tool_calls": [request]}
        times = {"start_time": at(10 * number), "end_time": at(10 * number + 2)}
        call = {"inputs": {"messages": history[-2:] if number == 3 else history}, "run_type": "llm"}
        runs.append({"id": str(uuid.uuid4()), "outputs": {"choices": [{"message": reply}]}} | call | times)
        history = [*history, reply, {"role": "tool", "tool_call_id": request["id"], "content": f"Page {number}."}]
    return runs


def logged_again(span, **attributes):
    """As another instrumentor has it: under the same name, a little later, and without the cached tokens."""
    changed = {"llm.request.type": "chat", "gen_ai.usage.input_tokens": 5} | attributes
    return span | {"span_id": f"{span['span_id']}b", "attributes": span["attributes"] | changed}


CALL = chat(0, [said("user", TASK)], ANSWER)
SAMPLES = [CALL, CALL | {"span_id": "other"}]
IN_A_LOOP = [chat(0, [said("user", TASK)], exchange(0)[0]), chat(1, [said("user", TASK), *exchange(0)], ANSWER)]
# The spans, and the calls of each run that they make.
CASES = {
    "healthy": (loop(), [4]),
    "task dropped": (loop(lambda history: history[-2:]), [4]),
    "all replaced": (loop(lambda _: [said("user", "Previous conversation was too long to summarize.")]), [4]),
    "summarised": (summarised(lambda _: []), [5]),
    "summarised, last step kept": (summarised(lambda history: history[-2:]), [5]),
    "side by side": (loop() + loop(task="Count the ledger's pages.", page=10, late=0.5), [4, 4]),
    "unrelated": (questions(), [1, 1, 1]),
    "one session": (questions(**{"session.id": "s"}), [3]),
    "one conversation": (questions(**{"gen_ai.conversation.id": "c"}), [3]),
    "langsmith": (as_langsmith(), [4]),
    "twins": (trace(CALL, logged_again(CALL)), [1]),
    "twins by id": (trace(*(s | {"attributes": s["attributes"] | {"gen_ai.response.id": "r"}} for s in SAMPLES)), [1]),
    "twins apart": ([alone(CALL), alone(logged_again(CALL))], [1]),
    "twins beside an agent": (trace(*IN_A_LOOP) + [alone(logged_again(span)) for span in IN_A_LOOP], [2]),
    "twin traces": (trace(*IN_A_LOOP) + trace(*map(logged_again, IN_A_LOOP)), [2]),
    "loop of twins": ([each for span in loop() for each in (span, alone(logged_again(span)))], [4]),
    "samples": (trace(*SAMPLES), [2]),
    "samples apart": (list(map(alone, SAMPLES)), [1, 1]),
    "samples logged twice": (trace(*SAMPLES, *map(logged_again, SAMPLES)), [2]),
    "samples apart, logged twice": ([alone(each) for s in SAMPLES for each in (s, logged_again(s))], [1, 1]),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return import_each(tmp_path_factory.mktemp("lone"), {name: spans for name, (spans, _) in CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_calls_of_each_run(db, name):
    runs = [run for (run,) in of_arm(db, name, "run_id", "calls")]
    assert [runs.count(run) for run in set(runs)] == CASES[name][1]


def test_only_the_loops_that_lost_something_raise_errors(db):
    found = db.sql("select distinct arm from findings join runs using (run_id) where severity = 'error'").fetchall()
    assert {arm for (arm,) in found} == {"task dropped", "all replaced", "langsmith"}
    assert ("task_lost",) in of_arm(db, "task dropped", "kind", "findings")


def test_twins_have_the_fuller_count(db):
    assert of_arm(db, "twins apart", "reported_tokens", "calls") == [(90,)]


def test_a_loop_is_stored_once_however_its_file_grows_or_is_cut(tmp_path):
    store, spans = store_at(tmp_path / "store"), loop()

    def load(part):
        with open_importer(store, {}) as importer:
            import_paths([written(tmp_path / "spans.jsonl", part)], importer, store.path)
        return [fate for _, fate in importer.tally.counts.elements()]

    parts = [spans[:1], spans[:3], spans[:3], spans[2::-1], spans[:2], spans[1:], spans]
    assert list(map(load, parts)) == [
        ["new"],
        ["replaced"],
        ["unchanged"],
        ["unchanged"],
        ["older"],
        ["older", "new"],
        ["unchanged", "unchanged"],
    ]
