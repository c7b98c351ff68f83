"""Logs that Inspect's own library writes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import rotwatch
from importing.support import imported, written


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    # `make lowest` installs a release that is older than the extra allows.
    pytest.importorskip("inspect_ai", minversion="0.3.299")
    folder = tmp_path_factory.mktemp("inspect")
    # In a process of its own, since Inspect takes over logging and keeps files in the user's folders.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("INSPECT_", "XDG_"))}
    command = [sys.executable, Path(__file__).with_name("inspect_tasks.py"), folder]
    subprocess.run(command, check=True, cwd=folder, env=environment | {"HOME": str(folder)}, timeout=300)
    return folder


@pytest.fixture(scope="module")
def db(logs):
    assert imported(logs / "store", logs / "eval", "--window", 100_000) == 0
    with rotwatch.connect(logs / "store") as db:
        yield db


def of_task(db, task, columns, view, where="true"):
    query = f"select {columns} from {view} where run_id in (select run_id from runs where task = ?) and {where}"
    return db.sql(f"{query} order by all", params=[f"{task}/ledger"]).fetchall()


@pytest.mark.parametrize("task", ["healthy", "wrong", "critique", "graded", "summarised", "delegated", "handed_off"])
def test_a_healthy_sample_passes(db, task):
    assert of_task(db, task, "kind", "checks", "result = 'passed'")
    assert of_task(db, task, "kind, result", "checks", "result in ('failed', 'unknown')") == []


def test_each_epoch_is_a_run(db):
    assert of_task(db, "healthy", "repeat, model", "runs") == [(1, "mockllm/model"), (2, "mockllm/model")]
    assert of_task(db, "healthy", "name, count(*)", "tool_results", "true group by name") == [
        ("read", 4),
        ("submit", 2),
    ]


@pytest.mark.parametrize(("task", "correct"), [("graded", True), ("wrong", False), ("rated", None)])
def test_only_a_verdict_is_a_score(db, task, correct):
    assert of_task(db, task, "correct", "runs") == [(correct,)]


def test_a_graders_call_is_left_out_and_cached_tokens_count(db):
    assert of_task(db, "graded", "provider, input_tokens, cached_tokens", "private.trace_calls") == [("mockllm", 50, 7)]


@pytest.mark.parametrize("task", ["delegated", "handed_off"])
def test_a_subagent_has_its_own_conversation(db, task):
    assert of_task(db, task, "call, agent", "calls", "role = 'subagent'") == [(2, "clerk"), (3, "clerk")]


def test_a_summary_has_its_summariser(db):
    assert of_task(db, "summarised", "outcome", "compactions") == [("written",)]
    assert of_task(db, "summarised", "count(*)", "calls", "role = 'summarizer'") == [(1,)]


@pytest.mark.parametrize(("task", "kind"), [("cleared", "history_lost"), ("empty_summary", "summary_unusable")])
def test_a_loss_is_found(db, task, kind):
    assert (kind,) in of_task(db, task, "kind", "findings")


@pytest.mark.parametrize("task", ["limited", "cut"])
def test_what_inspect_cut_does_not_pass(db, task):
    assert of_task(db, task, "kind", "checks", "kind = 'input_unread' and result in ('failed', 'unknown')")


def test_a_log_in_json_is_read_once(logs, tmp_path, capsys):
    assert imported(tmp_path, logs / "json") == imported(tmp_path, logs / "json") == 0
    assert "unchanged" in capsys.readouterr().out
    with rotwatch.connect(tmp_path) as db:
        assert db.sql("select count(distinct run_id), count(*) from calls").fetchall() == [(1, 2)]


def test_a_cut_log_and_one_without_samples_are_named(logs, tmp_path, capsys):
    (tmp_path / "cut.eval").write_bytes(next((logs / "eval").iterdir()).read_bytes()[:900])
    assert imported(tmp_path / "store", tmp_path / "cut.eval", logs / "bare") == 2
    said = capsys.readouterr().err
    assert "cut.eval: Inspect cannot read it" in said and "holds no samples" in said


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
def test_without_the_extra_the_install_command_is_named(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    log = written(tmp_path / name, [{"version": 2, "eval": {"task": "t", "model": "m", "dataset": {}}}])
    assert imported(tmp_path / "store", log) == 2
    assert "pip install 'rotwatch[inspect]'" in capsys.readouterr().err
