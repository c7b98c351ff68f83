"""`deliveries` says what the model saw, and the terminal and the page say the same."""

import re

import pytest

import rotwatch
from agents import TASK
from findings.test_overflow_rules import RULES
from report.browsers import Chromium
from report.made_runs import FIRST_NIGHT, commit
from rotwatch.cli import main
from rotwatch.report import write_report
from rotwatch.trace.message import Message
from synthetic_runs import dropping, growing, judged, run, tables_of

SHORT, LONG = growing([25] * 5), growing([25] * 10)
REMINDED = [[*prompt, Message("user", f"This is step {n}.")] for n, prompt in enumerate(LONG)]
LETTERS = {"seen": ".", "cut": "x", "partly_cut": "/", "perhaps_cut": "?"}
# A run, the states of its last prompt's messages, and what both searches say of the question in it.
CASES = {
    "dropped": (run(LONG, dropping(2048), provider="ollama"), r"\.x{9}\.+", "cut"),
    "reminded": (run(REMINDED, dropping(2048), provider="ollama"), r"\.x{9}\.+", "cut"),
    "halved": (run(growing([25, 900]), dropping(4096), window=4096, provider="ollama"), "x+/", "cut"),
    "middle": (run(LONG, dropping(2048, at=8), window=2048, provider="openrouter"), r"\.+x+\.+", "seen"),
    "unnamed": (run(LONG, dropping(2048)), r"\?+\.+", "perhaps_cut"),
    "shifted": (run(SHORT, window=2048, at={-1: {"output_tokens": 900}}, provider="ollama"), r"/+\.+", "partly_cut"),
    "uncounted": (run(LONG, None, window=2048), r"\?+", "perhaps_cut"),
    "whole": (run(LONG), r"\.+", "seen"),
}
RUNS = {name: case[0] for name, case in (CASES | RULES).items()}
SIGHTS = {"could see": "seen", "perhaps cut": "perhaps_cut", "partly cut": "partly_cut", "by estimate cut": "cut"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("cuts")
    runs = [(name, header | {"started_at": FIRST_NIGHT}, calls) for name, (header, calls) in RUNS.items()]
    commit(path, [tables_of(*made) for made in runs])
    write_report(path, path / "report.html")
    return path


def letters(marks):
    named = (re.search("(partly |perhaps )?cut", mark.lower()) for mark in marks)
    return "".join(LETTERS[match[0].replace(" ", "_") if match else "seen"] for match in named)


def numbers_in(stretches):
    spans = re.findall(r"(\d+)(?:(?:-| to )(\d+))?", stretches)
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]


@pytest.mark.parametrize("name", RUNS)
def test_sql_the_terminal_and_the_page_agree(store, reader, capsys, name):
    def show(*arguments):
        assert main(["show", name, *arguments, "--store", str(store)]) == 0
        return capsys.readouterr().out

    db, last = rotwatch.connect(store), len(RUNS[name][1])
    query = """select state from prompts join deliveries using (run_id, message)
        where run_id = $1 and prompts.last_call = $2 and deliveries.last_call = $2 order by position"""
    states = "".join(LETTERS[state] for (state,) in db.execute(query, [name, last]).fetchall())
    if name in CASES:
        assert re.fullmatch(CASES[name][1], states)

    shown, tab = show("--call", str(last)), Chromium(reader)
    assert letters(shown.split("\n\n")[1].splitlines()[2:]) == states
    tab.open(store / "report.html", f"#call?id={name}&call={last}")
    tab.press("e")
    assert letters(tab.texts("[aria-label='The prompt'] .message > summary .chips")) == states
    cut = re.search(r"(?m)^  cut +(.*)", shown)[1]
    notices = {"nothing": [], "not known": ["It is unknown whether the provider cut this prompt."]}
    assert tab.texts(".notice") == notices.get(cut, [cut])
    if name in RULES:
        assert {"nothing": False, "not known": None}.get(cut, True) is RULES[name][1]

    calls = db.execute("select call from calls where run_id = ? order by call", [name]).fetchall()
    printed = re.findall(r"(?m)^ *(\d+)  main", show())
    assert tab.texts(".timeline .place") == printed == [str(call) for (call,) in calls]

    for text in (TASK, "Station1-0"):
        found = show("--find", text)
        tab.type("#search", text)
        assert re.findall(r"in (\d+) message", found)[:1] == re.findall(r"\d+", tab.texts("[role=status] h2")[0])
        on_the_page = tab.run("""const spans = document.querySelectorAll('[role=status] [data-state]');
            return [...spans].map((span) => [span.dataset.state, span.textContent])""")
        lines = re.findall(r"(?m)^  calls? ([\d, -]+): (.*)", found)
        printed = {SIGHTS[key]: numbers_in(calls) for calls, sight in lines for key in SIGHTS if key in sight}
        assert {state: numbers_in(sentence) for state, sentence in on_the_page} == printed
        if text == TASK and name in CASES:
            assert CASES[name][2] in printed


def test_a_new_position_does_not_break_a_series():
    moved = [*SHORT, [SHORT[0][0], *SHORT[-1][-2:]]]
    with judged({"moved": run(moved)}, "deliveries") as db:
        query = "select first_call, last_call from deliveries where message = ?"
        assert db.execute(query, [len(SHORT[-1])]).fetchall() == [(6, 7)]


def test_a_call_that_failed_saw_nothing(troubled):
    query = "select distinct last_call from deliveries where run_id = 'failed'"
    assert rotwatch.connect(troubled.parent).sql(query).fetchall() == [(1,)]


def test_a_long_chat_that_is_cut_at_every_call_has_two_rows_a_message():
    prompts = growing([25] * 150)
    with judged({"long": run(prompts, dropping(2048), provider="ollama")}, "deliveries") as db:
        assert db.sql("select count(*) from deliveries").fetchall()[0][0] <= 2 * len(prompts[-1])
