"""Commands that go on from what another machine left in a bucket."""

import json

import pytest

from experiment.support import SMALL, written
from experiment.support import run as run_arms
from importing.support import Claude
from replay.support import record_chain
from review.test_review import PROSE
from review.test_review import record as record_with_open_questions
from rotwatch.cli import main
from rotwatch.judge.review.questions import ReaderAnswer
from rotwatch.judge.review.runner import review
from rotwatch.trace.bucket import sender
from rotwatch.trace.opening import store_at
from stores import held


@pytest.fixture
def store(server, monkeypatch, tmp_path):
    monkeypatch.setattr(sender, "PATIENCE_SECONDS", 600)
    monkeypatch.chdir(tmp_path)
    return server.new_address()


@pytest.fixture
def rotwatch(store, capsys):
    def command(name, *arguments):
        status = main([name, "--store", store, *arguments])
        out, err = capsys.readouterr()
        assert status == 0, out + err
        return out + err

    return command


def test_an_experiment_is_run_and_looked_at(rotwatch, store, machine, tmp_path):
    setup = written(tmp_path, SMALL + "[arms.a]\nagent = 'plain'\n[arms.b]\nagent = 'plain'\n", arms=["a"])
    run_arms(setup, store, "night")
    machine("second")
    assert "2 runs to do, 2 already done" in rotwatch("run", "mine.toml", "--batch", "night")
    [run, *others] = held(store)
    assert len(others) == 3
    assert run in rotwatch("show", run[:8])
    rotwatch("compare", "a", "b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["machines", "mine.toml"]


def test_a_trace_is_imported_once_and_then_replaced(rotwatch, machine, tmp_path):
    session = Claude()
    for grows, fate in [(True, "new"), (False, "unchanged"), (True, "replaced")]:
        machine(fate)
        lines = session.user().reply().lines if grows else session.lines
        (tmp_path / "session.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        assert rotwatch("import", "session.jsonl").splitlines()[0].split()[-1] == fate
    assert rotwatch("sql", "select model_calls from run_metrics", "--format", "csv").split() == ["model_calls", "2"]


def test_a_replay_is_done_once(rotwatch, store, machine):
    record_chain(store)
    machine("second")
    assert f"--store {store}" in rotwatch("replay", "--model", "reference")
    assert "0 replays to do, 1 already done" in rotwatch("replay", "--model", "reference")


def test_a_review_serves_every_batch_that_asks_and_every_machine(rotwatch, store, machine, capsys):
    class Reader:
        name = "trusting"

        def read(self, questions):
            return ((each, ReaderAnswer("kept" if each.kind == "fact" else "unknown")) for each in questions)

    def asked(batch):
        return review(store_at(store), Reader(), batch).verdicts.total()

    for batch in ("monday", "tuesday"):
        record_with_open_questions(store, batch, "prose", PROSE)
    assert asked(None) > 0 and "to ask" in capsys.readouterr().err
    machine("second")
    assert [asked("monday"), asked("tuesday")] == [0, 0]
    assert rotwatch("sql", "select distinct reader from fact_verdicts", "--format", "csv").split()[1:] == ["trusting"]
