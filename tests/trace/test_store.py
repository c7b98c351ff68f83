import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rotwatch
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.journal import read_journal
from rotwatch.trace.message import Message
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack
from rotwatch.trace.store import folder_name
from rotwatch.trace.stretches import rebuilt_prompts

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
prompts = st.lists(st.tuples(st.integers(1, 3), st.lists(st.sampled_from("abcde"), max_size=6)), max_size=12)


def build(calls, store=None, **header):
    run = RunBuilder({"batch": "b", "status": "finished", **header})
    journal = store and store.open_journal(run.header)
    run.on_row = journal and journal.append
    for _ in range(3):
        run.scope(Scope("thread"))
    for scope, texts in calls:
        run.call(Call(scope, [run.message(Message("user", text)) for text in texts]), Reply(None))
    return run, journal


def commit(path, **header):
    run, _ = build([(1, "ab")], **header)
    store_at(path).commit(run.tables())
    return run.run_id


def run_ids(path):
    return sorted(run_id for (run_id,) in rotwatch.connect(path).sql("select run_id from runs").fetchall())


def prompts_in(tables):
    texts = {row["message"]: row["text"] for row in tables["messages"].to_pylist()}
    calls = tables["calls"].to_pylist()
    rebuilt = rebuilt_prompts(calls, tables["prompts"].to_pylist())
    return [(call["scope"], [texts[number] for number in prompt]) for call, prompt in zip(calls, rebuilt, strict=True)]


@quick
@given(prompts)
def test_every_prompt_can_be_rebuilt(calls):
    assert prompts_in(build(calls)[0].tables()) == calls


@quick
@given(prompts, st.floats(0, 1))
def test_a_journal_cut_anywhere_gives_whole_calls_only(tmp_path_factory, calls, share):
    _, journal = build(calls, store_at(tmp_path_factory.mktemp("store")))
    journal.flush()
    journal.close()
    content = journal.path.read_bytes()
    header = content.index(b"\n") + 1
    journal.path.write_bytes(content[: header + int(share * (len(content) - header))])
    replayed = prompts_in(read_journal(journal.path))
    assert replayed == (calls if share == 1 else calls[: len(replayed)])


@quick
@given(st.text(min_size=1), st.text(min_size=1))
def test_batches_get_safe_and_distinct_folders(first, second):
    assert Path(folder_name(first)).name == folder_name(first) == folder_name(first).lower()
    assert (folder_name(first) == folder_name(second)) == (first == second)


def test_a_killed_run_is_unfinished_and_keeps_its_calls(tmp_path):
    program = """
import os, signal, sys, rotwatch
from agents import ScriptedModel, ask, lookups, plain_agent
with rotwatch.record(sys.argv[1]):
    ask(plain_agent(ScriptedModel(script=[*lookups(3), lambda _: os.kill(os.getpid(), signal.SIGKILL)])))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    assert subprocess.run([sys.executable, "-c", program, tmp_path], env=environment).returncode == -signal.SIGKILL
    query = "select status, model_calls from run_metrics"
    assert rotwatch.connect(tmp_path).sql(query).fetchall() == [("unfinished", 3)]
    pack(store_at(tmp_path))
    assert not store_at(tmp_path).journal_files()
    assert rotwatch.connect(tmp_path).sql(query).fetchall() == [("unfinished", 3)]


def test_a_run_can_be_superseded_after_packing(tmp_path):
    first, other = commit(tmp_path), commit(tmp_path)
    pack(store_at(tmp_path))
    assert run_ids(tmp_path) == sorted([first, other])
    second = commit(tmp_path, supersedes=first, batch="later")
    assert run_ids(tmp_path) == sorted([second, other])


def test_packing_leaves_an_open_connection_its_files(tmp_path):
    ids = sorted(commit(tmp_path) for _ in range(3))
    db = rotwatch.connect(tmp_path)
    pack(store_at(tmp_path))
    assert db.sql("select count(*) from messages").fetchall() == [(6,)]
    assert run_ids(tmp_path) == ids
    del db
    pack(store_at(tmp_path))
    assert len(list(tmp_path.glob("runs/*/*"))) == 1


def test_a_damaged_file_is_named_and_the_rest_is_read(tmp_path):
    commit(tmp_path)
    [damaged] = tmp_path.glob("runs/*/*/calls.parquet")
    whole = commit(tmp_path)
    assert len(run_ids(tmp_path)) == 2
    damaged.write_bytes(bytes(damaged.stat().st_size))
    assert run_ids(tmp_path) == [whole]
    assert rotwatch.connect(tmp_path).sql("select file from store_problems").fetchall() == [(str(damaged),)]


def test_damaged_judgements_are_made_again(tmp_path):
    ids = [commit(tmp_path)]
    assert run_ids(tmp_path) == ids
    [file] = tmp_path.glob("derived/**/runs.derived")
    file.write_bytes(bytes(file.stat().st_size))
    assert run_ids(tmp_path) == ids


def test_a_newer_format_is_refused_by_name(tmp_path):
    commit(tmp_path)
    [manifest] = tmp_path.glob("runs/*/*/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(rotwatch.RotwatchError, match="format 99"):
        rotwatch.connect(tmp_path)


def test_an_empty_store_has_every_view_and_a_missing_one_is_named(tmp_path):
    assert rotwatch.connect(tmp_path).sql("from arm_scores").fetchall() == []
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(rotwatch.RotwatchError, match="no store at"):
        rotwatch.connect(tmp_path / "typo")
