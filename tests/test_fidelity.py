"""Fidelity from end to end: scripted agents on the real middleware, one store, and the views."""

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool

import rotwatch
from agents import ScriptedModel, ask, asking, plain_agent, request, summarising_agent
from rotwatch.judge.connection import open_store

PYTEST_OUTPUT = """\
tests/test_session.py::test_token_refresh FAILED
tests/test_session.py::test_logout PASSED
src/auth/session.py:88: in refresh_token
E   ExpiredTokenError: see https://docs.example.com/tokens
1 failed, 41 passed in 12.73s
HEAD is at 9fceb02d0ae598e95dc970b74767f19372d61af8"""
RESULTS = {
    "Peru": "year,coal,oil\n2007,3.42,19.85\n2012,2.90,24.61",
    "Chile": "year,coal,oil\n2007,14.27,44.73\n2012,24.39,47.16",
    "Bolivia": "year,coal,oil\n2007,0.01,7.77\n2012,2.90,9.35",
    "Kenya": "year,coal\n" + "\n".join(f"{year},{year / 7:.2f}" for year in range(1700, 2020)),
    "pytest": PYTEST_OUTPUT,
    "config": "# /repo/config/limits.yaml\nmax_retries: 7\nrequest_timeout: 4500",
    "numbers": "\n".join(f"sensor {n}: {n * 1.37:.2f}" for n in range(5000)),
    "nothing": "ok",
}


@tool
def look_up(topic: str) -> str:
    """Gives what is known of a topic."""
    return RESULTS[topic]


def look(*names):
    return [asking(request("look_up", topic=name)) for name in names]


def play(store, task, script, summaries, facts=(), every=7):
    """Summarises whenever the history reaches `every` messages, keeping the last lookup."""
    written = iter(summaries)
    model = ScriptedModel(script=script, summary=lambda _: next(written))
    summariser = SummarizationMiddleware(
        model, trigger=("messages", every), keep=("messages", 2), trim_tokens_to_summarize=None
    )
    with rotwatch.record(store, task=task, window=200_000) as run:
        for entity, value, *qualifiers in facts:
            run.need(entity, value, qualifiers=qualifiers)
        ask(plain_agent(model, summariser, tools=[look_up]))


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("fidelity")
    coal = [("Peru", 2.9, "2012"), ("Chile", 24.39, "2012")]
    chain = ["In 2012 Perú 🇵🇪 emitted 2.9 Mt.", "So far Chile emitted 24.4 in 2012.", "Peru had 9.2 in 2012, Chile 24."]
    play(store, "chain", look("Peru", "nothing", "Chile", *["nothing"] * 4), chain, coal)
    play(store, "other entity", look("Bolivia", "nothing", "nothing"), ["Bolivia was looked up."], coal)
    play(store, "repeated", look("Peru", "nothing", "Peru"), ["Peru was looked up."], coal)
    metrics = [("Peru", 2.9, "2012", "coal"), ("Peru", 24.61, "2012", "oil")]
    play(store, "metrics", look("Peru", "nothing", "nothing"), ["Peru in 2012: coal 2.9, oil 2.9"], metrics)
    strings = [("failing test", "test_token_refresh"), ("source file", "src/auth/session.py")]
    summary = "The failing test is test_logout. The bug is in src/auth/session.py."
    play(store, "strings", look("pytest", "nothing", "nothing"), [summary], strings)

    summary = (
        "test_token_refresh fails with ExpiredTokenError in auth/session.py at commit 9fceb02; the suite took 12.7s. "
        "I changed src/auth/cookies.py, and the timeout is 9000."
    )
    script = [*look("pytest", "config", "nothing", "config"), "Now I will run test_logout."]
    play(store, "coding", script, [summary])
    play(store, "numbers", look("numbers", "nothing", "nothing"), ["Of the readings, sensor 4321: 5919.77 stands out."])

    for task, reads in {"unread": [], "read back": [("read_file", {"file_path": "/large_tool_results/big"})]}.items():
        script = [asking(request("look_up", "big", topic="Kenya"))]
        script += [asking(request(name, **args, offset=150, limit=100)) for name, args in reads] + look(
            *["nothing"] * 3
        )
        model = ScriptedModel(script=script, summary="Kenya emitted 271.43 Mt in 1900.")
        settings = {"trigger": ("messages", 2 * len(script) + 1), "keep": ("messages", 2), "offload_over": 500}
        with rotwatch.record(store, task=task, window=200_000) as run:
            run.need("Kenya", 271.43, qualifiers=["1900"])
            ask(summarising_agent(model, tools=[look_up], **settings))
    with open_store(store) as connection:
        yield connection


def rows(db, view, columns, task):
    query = f"select {columns} from {view} join runs using (run_id) where task = ? order by all"
    return db.execute(query, [task]).fetchall()


def test_later_summaries_are_held_to_all_earlier_lookups(db):
    assert rows(db, "fact_verdicts", "compaction, entity, verdict", "chain") == [
        (1, "Peru", "kept"),  # Chile is still in the prompt
        (2, "Chile", "kept"),
        (2, "Peru", "dropped"),
        (3, "Chile", "kept"),
        (3, "Peru", "wrong"),
    ]


def test_each_verdict_points_to_its_evidence(db):
    query = "select stated, summary[span_start + 1 : span_end] from fact_verdicts"
    evidence = db.sql(f"{query} join compactions using (run_id, compaction) where verdict != 'dropped'").fetchall()
    assert ("2.9 Mt", "2.9 Mt") in evidence
    assert all(stated == quoted for stated, quoted in evidence)


def test_the_same_number_under_another_entity_is_no_lookup(db):
    assert rows(db, "fact_sightings", "fact_id", "other entity") == []
    assert rows(db, "fact_verdicts", "verdict", "other entity") == []


def test_a_fact_that_is_still_in_the_prompt_is_not_judged(db):
    assert len(rows(db, "fact_sightings", "message", "repeated")) == 2
    assert rows(db, "fact_verdicts", "verdict", "repeated") == []


def test_two_metrics_of_one_entity_are_judged_apart(db):
    assert rows(db, "fact_verdicts", "qualifiers[2], verdict", "metrics") == [("coal", "kept"), ("oil", "wrong")]


def test_string_values(db):
    assert rows(db, "fact_verdicts", "entity, verdict, stated", "strings") == [
        ("failing test", "wrong", "test_logout"),
        ("source file", "kept", "src/auth/session.py"),
    ]


def test_an_offloaded_fact_is_judged_only_once_it_was_read_back(db):
    assert len(rows(db, "compactions", "compaction", "unread")) == 1
    assert rows(db, "fact_verdicts", "verdict", "unread") == []
    assert rows(db, "fact_verdicts", "verdict", "read back") == [("kept",)]


def test_found_facts_give_an_account_of_a_coding_summary(db):
    found = rows(db, "found_facts", "kind, value, verdict, fetched_again, used, missed", "coding")
    assert {
        ("test", "test_token_refresh", "kept", False, False, False),
        ("error", "ExpiredTokenError", "kept", False, False, False),
        ("path", "src/auth/session.py", "kept", False, False, False),
        ("identifier", "9fceb02d0ae598e95dc970b74767f19372d61af8", "kept", False, False, False),
        ("number", "12.73", "kept", False, False, False),
        ("url", "https://docs.example.com/tokens", "dropped", False, False, False),
        ("test", "test_logout", "dropped", False, True, True),
        ("number", "4500", "dropped", True, False, True),
    } <= set(found)
    assert {value for _, value, verdict, *_ in found if verdict == "unsourced"} == {"src/auth/cookies.py", "9000"}
    assert rows(db, "fact_verdicts", "verdict", "coding") == []


def test_found_facts_stay_few_on_a_result_full_of_numbers(db):
    found = rows(db, "found_facts", "value, verdict", "numbers")
    assert ("5919.77", "kept") in found
    assert len(found) < 50
