"""Stored views are judged when they are first read, once, and the same however the work is split."""

import shutil

import pytest

import rotwatch
from agents import WINDOW, ScriptedModel, ask, lookups, plain_agent, summarising_agent, trimmed_agent
from rotwatch.judge import engine, jobs, stages
from rotwatch.judge.connection import open_store
from rotwatch.judge.database import new_database
from rotwatch.judge.readings import PYTHON_STEPS
from rotwatch.judge.stages import STAGE_OF, STAGES, VIEW_SCHEMAS
from rotwatch.judge.views import views
from rotwatch.resources import resource
from rotwatch.trace.opening import store_at
from rotwatch.trace.segment import read_together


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
    return {view: sorted(map(repr, db.table(view).fetchall())) for view in STAGE_OF}


@pytest.fixture(scope="module")
def expected(recorded, tmp_path_factory):
    return rows_of(shutil.copytree(recorded, tmp_path_factory.mktemp("whole") / "store"))


@pytest.fixture
def store(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "store")


@pytest.fixture
def judged(monkeypatch):
    """The stages that each pass was asked for."""
    asked, judge = [], jobs.judge
    monkeypatch.setattr(jobs, "judge", lambda *inputs: asked.append(inputs[2]) or judge(*inputs))
    return asked


def test_a_query_judges_only_the_stage_that_it_reads_for_all_batches_at_once(store, judged, expected):
    db = rotwatch.connect(store)
    assert db.sql("describe found_facts").fetchall() and judged == []
    assert db.cursor().sql("select max(sent_tokens) from calls").fetchall()[0][0] > 0
    assert len(db.sql("from run_metrics").fetchall()) == 3
    assert judged == [("calls",), ("facts",)]
    assert db.sql("select count(*) from findings where kind = 'summary_fallback'").fetchall() == [(1,)]
    assert rows_of(store) == rows_of(store) == expected
    assert judged[2:] == [("findings",), ("details",)]


def test_runs_are_judged_again_by_other_code(store, judged, expected, monkeypatch):
    rows_of(store)
    changed = views() | {"refetch": type(views()["refetch"])("refetch", "from runs")}
    monkeypatch.setattr(stages, "views", lambda: changed)
    stages.judging_version.cache_clear()
    try:
        assert rows_of(store) == expected
    finally:
        stages.judging_version.cache_clear()
    assert judged == [tuple(STAGES)] * 2


def test_processes_give_the_same_rows(store, expected, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WEIGHT", 1)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(engine, "judge", None)
    assert rows_of(store) == expected


def test_each_step_reads_only_its_sources_and_gives_the_listed_columns(recorded):
    """Steps run side by side, so one with a source that was missed would fail only now and then."""
    db = new_database()
    engine.compute(db, read_together(store_at(recorded).contents().segments), engine.steps_behind(STAGE_OF))
    for name, sources in engine.steps_behind(STAGE_OF).items():
        if name in PYTHON_STEPS or name in views():
            with db.cursor() as alone:
                alone.execute(f"attach ':memory:' as only_{name}; use only_{name}")
                for source in sources:
                    alone.execute(f"create view {source} as from memory.main.{source}")
                PYTHON_STEPS[name].compute(alone) if name in PYTHON_STEPS else alone.execute(views()[name].sql)
    for view, schema in VIEW_SCHEMAS.items():
        given = db.table(view).to_arrow_table().schema
        assert given.names == schema.names and given.types == schema.types, f"correct {view} in schemas/stages.json"


def test_a_stage_needs_no_later_one_and_the_first_needs_no_opinion():
    for view, stage in STAGE_OF.items():
        behind = engine.steps_behind([view])
        assert all(STAGES.index(STAGE_OF.get(name, stage)) <= STAGES.index(stage) for name in behind), view
        assert stage != "calls" or "opinions" not in behind
    live = {source for name, view in views().items() if view.is_live for source in engine.sources()[name]}
    assert all(name in STAGE_OF or name.startswith("trace_") or views()[name].is_live for name in live)


def test_a_view_is_empty_without_the_sources_that_it_names(recorded, tmp_path):
    """Its other sources keep their rows, so a part of it that does without those would show."""
    demo = store_at(shutil.copytree(resource("demo"), tmp_path / "demo")).contents("long-chat").segments
    db = new_database()
    engine.compute(db, read_together([*demo, *store_at(recorded).contents().segments]), engine.steps_behind(STAGE_OF))
    for name, view in views().items():
        if view.empty_without:
            assert db.table(name).fetchall() or name == "stg_repeats"
            db.begin()
            for source in view.empty_without:
                assert source in engine.sources()[name]
                db.execute(f"delete from {source}")
            assert db.sql(view.sql).fetchall() == [], name
            db.rollback()
