"""Processes that record, import and pack in one store, and a check that the store holds what they finished."""

import json
import multiprocessing
import random
import time
import uuid
from collections import Counter
from itertools import count
from pathlib import Path

from langchain_core.language_models import FakeListChatModel

import rotwatch
from rotwatch.importing.files import import_paths
from rotwatch.importing.ledger import open_ledger
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.journal import read_journal
from rotwatch.trace.pack import pack
from rotwatch.trace.store import Store

CALLS = 3
# Children are forked from a server that has these loaded, so each starts in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["pandas", "rotwatch.recorder.recording", "rotwatch.importing.files"])


def _note_done(folder, name):
    with (folder / "done").open("a") as log:
        log.write(f"{name}\n")


def recording(folder):
    name, model = uuid.uuid4().hex, FakeListChatModel(responses=["Yes."])
    with rotwatch.record(folder / "store", arm=name, batch="night"):
        for number in range(CALLS):
            model.invoke(f"Question {number}")
    _note_done(folder, name)


def committing(folder):
    name = uuid.uuid4().hex
    run = RunBuilder({"arm": name, "batch": "night", "status": "finished"})
    conversation = run.scope(Scope("thread"))
    for _ in range(CALLS):
        run.call(Call(conversation, []), Reply(None))
    Store(folder / "store").commit(run.tables())
    _note_done(folder, name)


def importing(folder):
    """Imports a transcript as it grows, so that each import supersedes the one before."""
    name, lines, parent = uuid.uuid4().hex, [], None
    for number in range(CALLS):
        for role in ("user", "assistant"):
            message = {"id": f"{name}{number}", "role": role, "content": f"Turn {number}", "stop_reason": "end_turn"}
            line = {
                "type": role,
                "sessionId": name,
                "uuid": f"{role}{number}",
                "parentUuid": parent,
                "message": message,
            }
            lines.append(json.dumps(line) + "\n")
            parent = line["uuid"]
        (folder / f"{name}.jsonl").write_text("".join(lines))
        with open_ledger(Store(folder / "store"), {"arm": name, "batch": "night"}) as ledger:
            import_paths([folder / f"{name}.jsonl"], ledger, folder / "store")
    _note_done(folder, name)


def packing(folder):
    committing(folder)
    pack(Store(folder / "store"))


def repeat(work, folder, times=None, started=None):
    for turn in count() if times is None else range(times):
        work(folder)
        if started and turn == 0:
            started.set()


def finished_runs(folder):
    """The names of the runs that a process had finished before this moment."""
    log = folder / "done"
    return log.read_text().split("\n")[:-1] if log.exists() else []


def assert_nothing_lost_or_doubled(done, held):
    """`held` is each run's (name, status, answered calls)."""
    assert [name for name, copies in Counter(name for name, _, _ in held).items() if copies > 1] == []
    assert {(name, "finished", CALLS) for name in done} <= set(held)


def held_on_disk(folder):
    """What the store holds, without the time that judging takes."""
    store = Store(folder / "store")
    contents = store.contents(verify=True)
    assert contents.problems == []
    traces = [{table: segment.read(table) for table in ("runs", "calls")} for segment in contents.segments]
    traces += [read_journal(journal) for journal in contents.journals.values()]
    answered = Counter(c["run_id"] for t in traces for c in t["calls"].to_pylist() if c["status"] == "answered")
    runs = [run for trace in traces for run in trace["runs"].to_pylist() if run["run_id"] not in contents.superseded]
    return [(run["arm"], run["status"], answered[run["run_id"]]) for run in runs]


def held_in_views(folder):
    db = rotwatch.connect(folder / "store")
    assert db.sql("from store_problems").fetchall() == []
    # The trace's own files are read too, since packing must not take those from a reader.
    query = """select arm, run_metrics.status, model_calls from run_metrics
        where run_id in (select run_id from private.trace_runs)"""
    return db.sql(query).fetchall()


def kill_repeatedly(folder, kills, seed=0):
    """Kills a process at a random point of each kind of work in turn. Returns how many runs were finished."""
    delays, kinds = random.Random(seed), [recording, committing, importing, packing]
    for kill in range(kills):
        started = processes.Event()
        victim = processes.Process(target=repeat, args=(kinds[kill % len(kinds)], Path(folder), None, started))
        victim.start()
        assert started.wait(120)
        time.sleep(delays.uniform(0, 0.1))
        assert victim.is_alive()
        victim.kill()
        victim.join()
        assert_nothing_lost_or_doubled(finished_runs(folder), held_on_disk(folder))
    assert_nothing_lost_or_doubled(finished_runs(folder), held_in_views(folder))
    return len(finished_runs(folder))
