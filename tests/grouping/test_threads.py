"""A thread is followed across runs."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import rotwatch
from agents import TASK, ScriptedModel, ask, lookups, plain_agent

FOLLOW_UP = "And which was the driest?"


def forgetful(question, thread="t"):
    return ask(plain_agent(ScriptedModel(script=lookups(1))), question, thread)


def bare(system, question):
    ScriptedModel().invoke([("system", system), ("user", question)], {"metadata": {"thread_id": "t"}})


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")

    def runs(arm, *plays, batch="night"):
        for play in plays:
            with rotwatch.record(store, arm=arm, batch=batch):
                play()

    remembering = plain_agent(ScriptedModel(), checkpointer=InMemorySaver())
    runs("lost between runs", lambda: forgetful(TASK), lambda: forgetful(FOLLOW_UP))
    runs("lost within a run", lambda: [forgetful(TASK), forgetful(FOLLOW_UP)])
    runs("lost by bare calls", lambda: bare("Compare.", TASK), lambda: bare("Compare.", FOLLOW_UP))
    runs("checkpointed", lambda: ask(remembering, TASK, "t"), lambda: ask(remembering, FOLLOW_UP, "t"))
    runs(
        "passed on", lambda: forgetful(TASK), lambda: forgetful([("user", TASK), ("ai", "Alder."), ("user", FOLLOW_UP)])
    )
    runs("repeated", lambda: forgetful(TASK), lambda: forgetful(TASK))
    runs("other threads", lambda: forgetful(TASK, "a"), lambda: forgetful(FOLLOW_UP, "b"))
    runs("side call", lambda: [forgetful(TASK), bare("Name this chat.", "It is about rain.")])
    runs("other batch", lambda: forgetful(TASK))
    runs("other batch", lambda: forgetful(FOLLOW_UP), batch="later")
    for task, question in ("wettest", TASK), ("driest", FOLLOW_UP):
        with rotwatch.record(store, arm="other tasks", task=task):
            ask(plain_agent(ScriptedModel(), checkpointer=InMemorySaver()), question, "1")
    return rotwatch.connect(store)


def test_only_a_thread_that_lost_its_history_is_reset(db):
    query = "select arm, thread_id, call, contains(evidence, ?) from findings join runs using (run_id) order by all"
    assert db.sql(query, params=[FOLLOW_UP]).fetchall() == [
        ("lost between runs", "t", 1, True),
        ("lost by bare calls", "t", 1, True),
        ("lost within a run", "t", 3, True),
    ]
    assert db.sql("select distinct kind, severity from findings").fetchall() == [("thread_reset", "warning")]


def test_a_run_that_was_judged_alone_still_counts_for_the_next(tmp_path):
    for question, found in (TASK, []), (FOLLOW_UP, [("thread_reset",)]):
        with rotwatch.record(tmp_path):
            forgetful(question)
        assert rotwatch.connect(tmp_path).sql("select kind from findings").fetchall() == found
