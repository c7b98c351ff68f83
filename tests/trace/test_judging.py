"""Stored views are judged when they are first read, once, and the same however the work is split."""

import shutil
from dataclasses import replace

import pytest

import rotwatch
from agents import WINDOW, ScriptedModel, ask, lookups, plain_agent, summarising_agent, trimmed_agent
from rotwatch.judge import derived, jobs, views
from rotwatch.judge import logic as logic_module
from rotwatch.judge.connection import open_store
from rotwatch.judge.logic import logic, work_out_logic


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    store = tmp_path_factory.mktemp("unjudged")
    for batch, build in [("monday", trimmed_agent), ("tuesday", summarising_agent), ("tuesday", plain_agent)]:
        with rotwatch.record(store, batch=batch, window=WINDOW) as run:
            run.need("Station1", 1.0, qualifiers=["2019"])
            ask(build(ScriptedModel(script=lookups(18))))
    return store


def rows_of(store):
    db = open_store(store)
    return {view: sorted(map(repr, db.table(view).fetchall())) for view in logic().stored}


@pytest.fixture(scope="module")
def expected(recorded, tmp_path_factory):
    return rows_of(shutil.copytree(recorded, tmp_path_factory.mktemp("whole") / "store"))


@pytest.fixture
def store(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "store")


@pytest.fixture
def judged(monkeypatch):
    """The views that each job was asked for."""
    asked, judge = [], jobs.judge
    monkeypatch.setattr(jobs, "judge", lambda *inputs: asked.append(set(inputs[2])) or judge(*inputs))
    return asked


def test_a_query_judges_only_what_it_reads_for_all_batches_at_once(store, judged, expected):
    db = rotwatch.connect(store)
    assert judged == []
    assert len(db.cursor().sql("from run_metrics").fetchall()) == 3
    [first] = judged
    assert "run_metrics" in first and first.isdisjoint({"losses", "found_facts", "run_judgements"})

    assert db.sql("select count(*) from findings where kind = 'summary_fallback'").fetchall() == [(1,)]
    assert rows_of(store) == expected
    assert judged == [first, set(logic().stored) - first]


def test_a_change_redoes_only_what_depends_on_it(store, judged, expected, monkeypatch):
    rows_of(store)
    changed = replace(logic(), digests=logic().digests | {"losses": "changed"})
    monkeypatch.setattr(derived, "logic", lambda: changed)
    assert rows_of(store) == expected
    assert judged[1:] == [{"losses"}]


def test_processes_give_the_same_rows(store, expected, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WEIGHT", 1)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(jobs, "judge", None)
    assert rows_of(store) == expected


def changed_by(monkeypatch, name, edit):
    edited = views.views() | {name: views.View(name, edit(views.views()[name].sql))}
    monkeypatch.setattr(logic_module, "views", lambda: edited)
    digests = work_out_logic().digests
    return {view for view in logic().stored if digests[view] != logic().digests[view]}


def test_a_digest_follows_the_logic_and_not_the_comments(monkeypatch):
    assert changed_by(monkeypatch, "stg_calls", lambda sql: "-- A note.\n" + sql.replace("\n", "\n  ")) == set()
    changed = changed_by(monkeypatch, "refetch", lambda sql: f"from ({sql}) limit 5")
    assert "run_judgements" in changed and changed.isdisjoint({"calls", "run_metrics", "fact_verdicts"})
