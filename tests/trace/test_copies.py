"""Stores that were copied, merged or partly deleted, in a folder and then in a bucket."""

import fcntl
import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import rotwatch
from importing.support import Claude
from rotwatch.cli import main
from rotwatch.judge.connection import open_batches, open_store
from rotwatch.judge.database import new_database
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack
from stores import commit, held, problems, small_run


@pytest.fixture
def as_stored(server_or_none):
    """The folder itself, or its upload."""

    def stored(folder):
        if server_or_none is None:
            return folder
        server_or_none.upload(folder, address := server_or_none.new_address())
        return address

    return stored


def plan_of(*arms, config="c", **more):
    return {"runs": [{"arm": arm, "task": "q", "repeat": 1, "config_hash": config} for arm in arms], **more}


def planned(store):
    return sorted((run["arm"], run["config_hash"]) for run in store_at(store).plans("night")["night"]["runs"])


def test_shards_that_are_copied_together_keep_both_plans(tmp_path, as_stored):
    store_at(tmp_path / "a").write_plan("night", plan_of("lost", policy={"arms": {"lost": {"control": ["overflow"]}}}))
    store_at(tmp_path / "b").write_plan("night", plan_of("ran", policy={"arms": {"ran": {"needs_summaries": False}}}))
    commit(tmp_path / "b", arm="ran", task="q", config_hash="c")
    for shard in "ab":
        shutil.copytree(tmp_path / shard, tmp_path / "all", dirs_exist_ok=True)
    store = as_stored(tmp_path / "all")
    assert planned(store) == [("lost", "c"), ("ran", "c")]
    assert set(store_at(store).plans()["night"]["policy"]["arms"]) == {"lost", "ran"}
    assert problems(store, "night") == []
    assert main(["check", "--store", str(store), "--json", str(tmp_path / "check.json")]) != 0
    results = json.loads((tmp_path / "check.json").read_text())["results"]
    assert [result["arm"] for result in results if "plan" in result["rule"] and result["outcome"] != "passed"] == [
        "lost"
    ]


def test_a_shard_replaces_its_own_plan_and_no_other(tmp_path):
    shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path, dirs_exist_ok=True)
    store = store_at(tmp_path)
    [policy] = [plan["policy"] for plan in store.plans().values()]
    store.write_plan("night", plan_of("a", config="old", open=True, policy={"needs_summaries": True}))
    store.write_plan("night", plan_of("b", open=True))
    assert store.plans()["night"]["open"]
    assert "other rules for all arms" in problems(tmp_path, "night")[0]
    store.write_plan("night", plan_of("a", config="new"))
    store.write_plan("night", plan_of("b"))
    plan = store.plans()["night"]
    assert [run.get("config_hash") for run in plan["runs"]] == [None, None, "new", "c"]
    assert (plan["policy"], plan.get("open"), problems(tmp_path, "night")) == (policy, None, [])


def test_shards_may_have_their_checkouts_in_other_places(tmp_path):
    for arm in "ab":
        store_at(tmp_path).write_plan("night", plan_of(arm, policy={"suites": [f"/runner/{arm}/cost.json"]}))
    assert problems(tmp_path, "night") == []


@pytest.mark.parametrize("target", ["shard", "runs/runs", "runs/night/night"])
def test_a_copy_that_lies_too_deep_is_a_problem(tmp_path, as_stored, target):
    commit(tmp_path / "store")
    commit(tmp_path / "store", "other")
    commit(tmp_path / "shard")
    source = {"shard": "", "runs/runs": "runs", "runs/night/night": "runs/night"}[target]
    shutil.copytree(tmp_path / "shard" / source, tmp_path / "store" / target)
    store = as_stored(tmp_path / "store")
    assert any(problem.startswith(f"{store}/{target}") for problem in problems(store, "night"))
    assert problems(store, "other") == []


def test_a_store_that_lies_too_deep_is_named_even_if_it_has_the_only_new_batch(tmp_path, as_stored):
    commit(tmp_path / "store", "last-week")
    commit(tmp_path / "store" / "traces", "last-night")
    store = as_stored(tmp_path / "store")
    assert [problem.file for problem in store_at(store).unplaced_problems()] == [f"{store}/traces"]


@pytest.mark.parametrize("deleted", ["runs/night/*", "runs/night"])
def test_a_run_whose_folder_was_deleted_is_missed(tmp_path, as_stored, deleted):
    folder = tmp_path / "store"
    commit(folder, "earlier")
    lost = commit(folder)
    [gone] = folder.glob(deleted)
    shutil.rmtree(gone)
    store = as_stored(folder)
    assert store_at(store).latest_batch() == "night"
    [problem] = problems(store, "night")
    assert lost in problem and problem.startswith(f"{store}/receipts/night/")
    assert problems(store, "earlier") == store_at(store).unplaced_problems() == []


def test_a_shard_whose_folder_was_renamed_is_not_passed_over(tmp_path, as_stored):
    ids = sorted([commit(tmp_path / "store"), commit(tmp_path / "shard")])
    shutil.copytree(tmp_path / "shard/runs/night", tmp_path / "store/runs/night-2")
    store = as_stored(tmp_path / "store")
    if store_at(store).is_remote:
        assert [problem.file for problem in store_at(store).unplaced_problems()] == [f"{store}/runs/night-2"]
    else:
        assert held(store, "night") == ids


def test_copies_that_were_packed_apart_double_no_run(tmp_path, as_stored):
    ids = [commit(tmp_path / "a"), commit(tmp_path / "a")]
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for copy in "ab":
        ids.append(commit(tmp_path / copy))
        pack(store_at(tmp_path / copy))
    store = as_stored(shutil.copytree(tmp_path / "a", tmp_path / "b", dirs_exist_ok=True))
    with rotwatch.connect(store) as db:
        for view in ("runs", "messages", "calls"):
            assert db.sql(f"select run_id from {view} order by 1").fetchall() == [(run,) for run in sorted(ids)]
    assert pack(store_at(store)) == 2
    assert (held(store), problems(store), pack(store_at(store))) == (sorted(ids), [], 0)


def test_copying_does_not_renew_a_dead_journal(tmp_path, as_stored):
    small_run("last-week", tmp_path / "store", started_at=datetime.now(UTC) - timedelta(days=7))
    commit(tmp_path / "store", "last-night", time.time() - 3600)
    store = as_stored(shutil.copytree(tmp_path / "store", tmp_path / "copy", copy_function=shutil.copy))
    assert store_at(store).latest_batch() == "last-night"
    pack(store_at(store))
    assert store_at(store).latest_batch() == "last-night"
    assert len(held(store, "last-week")) == 1


def test_importing_again_into_another_batch_leaves_the_first_as_it_was(tmp_path, capsys):
    store, file, session = tmp_path / "store", tmp_path / "session.jsonl", Claude()

    def import_grown(batch):
        file.write_text("".join(json.dumps(line) + "\n" for line in session.user().reply().lines))
        assert main(["import", str(file), "--batch", batch, "--store", str(store)]) == 0
        return capsys.readouterr().out

    import_grown("monday")
    first = held(store)
    assert "1 run(s) replace those in batch monday" in import_grown("tuesday")
    with open_store(store, "monday") as db:
        assert [run for (run,) in db.sql("select run_id from runs").fetchall()] == first
    assert held(store) == held(store, "tuesday") != first
    with open_batches(store_at(store), ["monday", "tuesday"], "details") as in_the_trend:
        assert sorted(in_the_trend.sql("select batch from runs").fetchall()) == [("monday",), ("tuesday",)]
    assert main(["import", str(file), "--batch", "wednesday", "--store", str(store)]) == 0
    assert "1 run(s) stay in batch tuesday, and were not added to wednesday" in capsys.readouterr().out

    import_grown("monday")
    pack(store_at(store))
    assert held(store, "monday") == held(store) != first


def test_no_exclusive_lock_is_asked_of_a_file_that_is_open_for_reading(tmp_path, monkeypatch):
    """As on NFS, where a lock on a folder also stays on its own machine."""
    flock = fcntl.flock

    def as_on_nfs(file, operation):
        descriptor = file if isinstance(file, int) else file.fileno()
        is_read_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        assert not (operation & fcntl.LOCK_EX and is_read_only)
        assert not os.path.isdir(descriptor)  # noqa: PTH112
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    ids = sorted([commit(tmp_path), small_run(journal_in=tmp_path).run_id])
    assert main(["pack", "--store", str(tmp_path)]) == 0
    assert (held(tmp_path), len(list(tmp_path.glob("runs/*/*")))) == (ids, 1)
    assert main(["remove", "--batch", "night", "--yes", "--store", str(tmp_path)]) == 0
    assert [file.name for file in tmp_path.rglob("*") if file.is_file() and file.parent.name != "locks"] == []


def test_a_large_query_spills_to_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db = new_database()
    db.execute("set memory_limit = '20MB'; set threads = 1; create table big as select hash(range) from range(4000000)")
    [spilled] = {Path(file).parent for (file,) in db.sql("select path from duckdb_temporary_files()").fetchall()}
    assert (list(tmp_path.iterdir()), spilled.stat().st_mode & 0o077) == ([], 0)
    del db
    assert not spilled.exists()


@pytest.mark.parametrize("location", ["gs://bucket/traces", Path("gs://bucket/traces"), "GS://bucket", "gs:/"])
def test_another_scheme_is_refused_by_name(location, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for function in (rotwatch.record, rotwatch.connect):
        with pytest.raises(rotwatch.RotwatchError, match=r"(?i)at a gs:// address"):
            function(location)
    for command in (["check"], ["import", "."], ["record", "true"]):
        assert main([command[0], "--store", str(location), *command[1:]]) == 2
        assert "gs:// address" in "".join(capsys.readouterr()).lower()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("location", ["s3://", Path("s3://"), "s3://key:hunter2@bucket/traces", "s3://bucket/../other"])
def test_a_malformed_address_is_refused_unquoted(location):
    with pytest.raises(rotwatch.RotwatchError, match="must read s3://bucket/prefix") as refusal:
        store_at(location)
    assert "hunter2" not in str(refusal.value)
