"""`deliveries` says what the model saw, and the terminal and the page say the same."""

import re

import pytest

import rotwatch
from agents import TASK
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
    "dropped": (run(LONG, dropping(2048), provider="ollama"), r"\.x{9}\.+", "cut by the provider"),
    "reminded": (run(REMINDED, dropping(2048), provider="ollama"), r"\.x{9}\.+", "cut by the provider"),
    "halved": (run(growing([25, 900]), dropping(4096), window=4096, provider="ollama"), "x+/", "cut by the provider"),
    "middle": (run(LONG, dropping(2048, at=8), window=2048, provider="openrouter"), r"\.+x+\.+", None),
    "unnamed": (run(LONG, dropping(2048)), r"\?+\.+", "perhaps cut"),
    "shifted": (run(SHORT, window=2048, at={-1: {"output_tokens": 900}}, provider="ollama"), r"/+\.+", "partly cut"),
    "uncounted": (run(LONG, None, window=2048), r"\?+", "perhaps cut"),
    "whole": (run(LONG), r"\.+", None),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("cuts")
    runs = [(name, header | {"started_at": FIRST_NIGHT}, calls) for name, ((header, calls), _, _) in CASES.items()]
    commit(path, [tables_of(*made) for made in runs])
    write_report(path, path / "report.html")
    return path


def letters(marks):
    named = (re.search("(partly |perhaps )?cut", mark.lower()) for mark in marks)
    return "".join(LETTERS[match[0].replace(" ", "_") if match else "seen"] for match in named)


@pytest.mark.parametrize("name", CASES)
def test_sql_the_terminal_and_the_page_agree(store, reader, capsys, name):
    (_, calls), pattern, sight = CASES[name]
    query = """select state from prompts join deliveries using (run_id, message)
        where run_id = $1 and prompts.last_call = $2 and deliveries.last_call = $2 order by position"""
    states = "".join(
        LETTERS[state] for (state,) in rotwatch.connect(store).execute(query, [name, len(calls)]).fetchall()
    )
    assert re.fullmatch(pattern, states)

    main(["show", name, "--call", str(len(calls)), "--store", str(store)])
    assert letters(capsys.readouterr().out.split("\n\n")[1].splitlines()[2:]) == states
    tab = Chromium(reader)
    tab.open(store / "report.html", f"#call?id={name}&call={len(calls)}")
    assert letters(tab.texts("[aria-label='The prompt'] .message")) == states

    main(["show", name, "--find", TASK, "--store", str(store)])
    tab.type("[aria-label='Search this run']", TASK)
    for said in (capsys.readouterr().out, *tab.texts("[role=status] .sight")):
        assert sight in said if sight else "cut" not in said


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
