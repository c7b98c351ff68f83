"""A real Dask scheduler and two worker processes, on loopback."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import LocalCluster

import rotwatch
from experiment.support import OWN, SMALL
from rotwatch.cli import main
from rotwatch.judge.connection import open_store
from rotwatch.judge.stages import STAGE_OF

EXPERIMENT = f"""repeats = 2
scorer = "experiment.own_scorers:passes_the_first_task"
{SMALL}
[arms.own]
agent = "{OWN}:kills_one_worker"
[arms.twin]
agent = "{OWN}:kills_one_worker"
"""
LOOPBACK = "127.0.0.1:0"


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address and the workers, which have folders of their own."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "KILL_MARKER": str(tmp_path / "killed")}
    with ExitStack() as stack:
        scheduler = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=LOOPBACK))
        options = [
            "--no-nanny",
            "--nthreads",
            "1",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            LOOPBACK,
        ]
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, *options]
        workers = []
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
            folders = {"cwd": tmp_path / name, "env": environment | {"TMPDIR": str(tmp_path / name)}}
            workers.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, **folders)))
            stack.callback(workers[-1].kill)
        scheduler.wait_for_workers(2, timeout=120)
        yield scheduler.scheduler_address, workers


def results(store):
    query = """select runs.arm, runs.task, repeat, runs.status, runs.correct, answer, config_hash,
        model_calls, peak_context
        from runs join run_metrics using (run_id) order by all"""
    return rotwatch.connect(store).sql(query).fetchall()


def stored_rows(store):
    db = open_store(store)
    return {view: sorted(map(repr, db.table(view).fetchall())) for view in STAGE_OF}


def test_a_batch_that_loses_a_worker_equals_a_local_one_and_is_judged_alike(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    (tmp_path / "mine.toml").write_text(EXPERIMENT)
    command = ["run", str(tmp_path / "mine.toml"), "--store"]
    assert main([*command, str(tmp_path / "remote"), "--scheduler", address]) == 0
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
    assert main([*command, str(tmp_path / "local")]) == 0
    assert [row[4] for row in results(tmp_path / "local")] == [True, True, False, False] * 2
    assert results(tmp_path / "remote") == results(tmp_path / "local")

    judged_here = stored_rows(tmp_path / "local")
    shutil.rmtree(tmp_path / "local" / "derived")
    monkeypatch.setattr("rotwatch.judge.engine.judge", None)
    assert main(["check", "--store", str(tmp_path / "local"), "--scheduler", address]) == 0
    assert stored_rows(tmp_path / "local") == judged_here


def test_a_scheduler_that_is_down_gets_one_line_before_any_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("rotwatch.lab.experiment.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert main(["run", "quickstart", "--scheduler", address, "--store", str(tmp_path / "store")]) == 2
    assert "no Dask scheduler answers" in capsys.readouterr().err
    assert not (tmp_path / "store").exists()
