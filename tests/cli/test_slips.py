"""Everyday mistakes get one clear message and the right exit code."""

import shutil
from importlib import metadata

import pytest

from importing.support import langsmith_trace, written
from rotwatch.cli import main
from rotwatch.trace.opening import store_at


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    for number in (1, 2):
        source = written(folder / f"{number}.jsonl", langsmith_trace(number))
        assert main(["import", str(source), "--store", str(folder / "store")]) == 0
    return folder / "store"


@pytest.fixture(scope="module")
def damaged(healthy, tmp_path_factory):
    store = shutil.copytree(healthy, tmp_path_factory.mktemp("damaged") / "store")
    min(store.glob("runs/*/*/calls.parquet")).write_bytes(b"PAR1")
    return store


def rotwatch(capsys, store, *arguments):
    status = main([*map(str, arguments), "--store", str(store)])
    return status, *capsys.readouterr()


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert (stop.value.code, capsys.readouterr().out) == (0, f"rotwatch {metadata.version('rotwatch')}\n")


def test_a_query_says_when_runs_are_left_out(healthy, damaged, capsys):
    query = ["sql", "select count(*) as runs from runs", "--format", "csv"]
    assert rotwatch(capsys, healthy, *query) == (0, "runs\n2\n", "")
    status, out, err = rotwatch(capsys, damaged, *query)
    assert (status, out) == (0, "runs\n1\n")
    assert "runs are left out" in err and "calls.parquet" in err


@pytest.mark.parametrize(("command", "expected"), [(["show", "zz"], 2), (["report"], 0)])
def test_other_readers_name_a_damaged_file(damaged, command, expected, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    status, _, err = rotwatch(capsys, damaged, *command)
    assert status == expected
    assert err.count("runs are left out") == 1


@pytest.mark.parametrize("command", [["run", "quickstart"], ["import", "spans.json"]])
def test_a_file_is_refused_as_the_store(command, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("Mine.")
    status, _, err = rotwatch(capsys, tmp_path / "notes.txt", *command)
    assert status == 2 and "is a file, and a store is a folder" in err


def test_a_dashboard_that_cannot_be_written_names_the_flag(tmp_path, capsys):
    status, out, err = rotwatch(capsys, tmp_path, "report", "--out", tmp_path)
    assert (status, out) == (2, "") and "Name another file with --out" in err


def test_an_empty_dashboard_is_said_to_be_empty(tmp_path, capsys):
    status, _, err = rotwatch(capsys, tmp_path, "report", "--out", tmp_path / "report.html")
    assert status == 0 and "holds no runs" in err


def test_an_empty_store_has_no_latest_batch(tmp_path, capsys):
    status, _, err = rotwatch(capsys, tmp_path, "remove", "--batch", "monday")
    assert status == 2 and "It holds no runs" in err


def test_show_judges_one_batch_and_a_long_wait_is_announced(tmp_path, capsys, caplog, monkeypatch):
    store = tmp_path / "store"
    for number, batch in enumerate(["monday", "tuesday", "friday"], start=1):
        rotwatch(capsys, store, "import", written(tmp_path / "run.jsonl", langsmith_trace(number)), "--batch", batch)
    shutil.rmtree(store / "derived", ignore_errors=True)
    monkeypatch.setattr("rotwatch.judge.jobs._RUNS_WORTH_A_NOTICE", 2)
    [run_id] = store_at(store).contents().runs_by_batch()["monday"]
    assert rotwatch(capsys, store, "show", run_id[:8])[0] == 0
    assert ([folder.name for folder in store.glob("derived/*/*")], caplog.text) == (["monday"], "")
    rotwatch(capsys, store, "sql", "from runs")
    assert "judging 2 runs" in caplog.text
