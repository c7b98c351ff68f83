"""Packing, removing, and stores on disks that are full or read-only."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rotwatch
from agents import ScriptedModel
from rotwatch.cli import main
from rotwatch.judge import jobs
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.opening import store_at


def commit(path, batch, days_ago=0):
    run = RunBuilder({"batch": batch, "status": "finished"})
    store_at(path).commit(run.tables(), written_at=time.time() - days_ago * 86_400)
    return run.run_id


def batches(path):
    return rotwatch.connect(path).sql("select batch, count(*) from runs group by batch order by batch").fetchall()


def python(program, *arguments):
    return subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)


def test_a_run_is_judged_once_even_across_packing(tmp_path, monkeypatch):
    judged, judge = [], jobs.judge

    def counting(version, trace, stages, *rest):
        judged.extend(trace["runs"]["run_id"].to_pylist() if "calls" in stages else [])
        return judge(version, trace, stages, *rest)

    monkeypatch.setattr(jobs, "judge", counting)
    ids = []
    for count in (1, 2, 3):
        ids.append(commit(tmp_path, "night"))
        assert batches(tmp_path) == [("night", count)]
    assert main(["pack", "--store", str(tmp_path)]) == 0
    assert batches(tmp_path) == [("night", 3)]
    assert judged == ids
    assert len(list(tmp_path.glob("runs/*/*"))) == len(list(tmp_path.glob("derived/*/*/*"))) == 1


def test_packing_leaves_a_damaged_segment_and_names_it(tmp_path, capsys):
    for _ in range(3):
        commit(tmp_path, "night")
    damaged = next(tmp_path.glob("runs/*/*/runs.parquet"))
    damaged.write_bytes(b"PAR1")
    assert main(["pack", "--store", str(tmp_path)]) == 2
    assert str(damaged) in capsys.readouterr().out
    assert damaged.read_bytes() == b"PAR1"
    assert batches(tmp_path) == [("night", 2)]


def test_old_batches_go_only_when_told_twice(tmp_path, capsys):
    for batch, days_ago in [("old", 100), ("old", 99), ("revived", 100), ("revived", 1), ("new", 0)]:
        commit(tmp_path, batch, days_ago)
    command = ["remove", "--older-than", "90d", "--store", str(tmp_path)]
    assert main(command) == 0
    assert "Would remove batch old" in capsys.readouterr().out
    assert len(batches(tmp_path)) == 3
    assert main([*command, "--yes"]) == 0
    assert batches(tmp_path) == [("new", 1), ("revived", 2)]
    assert not list(tmp_path.glob("derived/*/old"))


def test_a_batch_in_use_or_misspelt_is_not_removed(tmp_path, capsys):
    command = ["remove", "--yes", "--store", str(tmp_path), "--batch"]
    with rotwatch.record(tmp_path, batch="night"):
        assert main([*command, "night"]) == 2
    with store_at(tmp_path).held():
        assert main([*command, "night"]) == 2
    assert main([*command, "nigth"]) == 2
    errors = capsys.readouterr().err
    assert all(cause in errors for cause in ("still being recorded", "has the store", "no batch 'nigth'"))
    assert batches(tmp_path) == [("night", 1)]


def test_a_full_disk_gives_a_clear_error_and_harms_nothing(tmp_path):
    for _ in range(2):
        with rotwatch.record(tmp_path, batch="before"):
            ScriptedModel().invoke("Hello")
    program = """
import os, resource, sys, rotwatch
from langchain_core.language_models import FakeListChatModel
from rotwatch.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
with rotwatch.record(sys.argv[1], batch="full"):
    print(FakeListChatModel(responses=["the agent answered"]).invoke(os.urandom(5000).hex()).text)
print(main(["sql", "select count(*) from runs", "--format", "csv", "--store", sys.argv[1]]))
sys.exit(main(["pack", "--store", sys.argv[1]]))
"""
    result = python(program, tmp_path)
    assert result.returncode == 2
    assert result.stdout.splitlines() == ["the agent answered", "count_star()", "3", "0"]
    assert result.stderr.count("cannot write to the store") == 2
    assert "Traceback" not in result.stderr
    query = "select batch, status, count(*) from runs group by all order by all"
    assert rotwatch.connect(tmp_path).sql(query).fetchall() == [("before", "finished", 2), ("full", "unfinished", 1)]
    assert not list(tmp_path.glob("tmp/*"))


def test_a_read_only_store_can_be_queried(tmp_path):
    # Root may write anywhere, so it gives up its rights, after a first connection has loaded every module.
    program = """
import os, sys, rotwatch
rotwatch.connect(sys.argv[2]).sql("from runs").fetchall()
if os.geteuid() == 0:
    os.setuid(65534)
print(rotwatch.connect(sys.argv[1]).sql("select sum(runs) from arm_scores").fetchall())
"""
    commit(tmp_path, "warm-up")
    with tempfile.TemporaryDirectory() as folder:
        commit(folder, "night")
        for path in [Path(folder), *Path(folder).rglob("*")]:
            path.chmod(0o555)
        result = python(program, folder, tmp_path)
        assert result.stdout == "[(1,)]\n", result.stderr
        assert not (Path(folder) / "derived").exists()
