"""Processes that record, import and pack in one store, and a check that the store holds what they finished."""

import json
import multiprocessing
import random
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count, cycle, islice
from pathlib import Path
from unittest import mock

from langchain_core.language_models import FakeListChatModel

import rotwatch
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.bucket import mirror, sender
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.journal import read_journal
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack
from s3_server import cloud_settings

CALLS = 3
# Children are forked from a server that has these loaded, so each starts in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *("pandas", "pyarrow.dataset", "langchain_core.language_models.fake_chat_models"),
        *(
            "rotwatch.sources.recorder.recording",
            "rotwatch.sources.adapters.langchain.callbacks",
            "rotwatch.sources.importing.files",
        ),
        "rotwatch.trace.bucket.store",
    ]
)


@dataclass(frozen=True)
class Site:
    """A store, as one machine reaches it, and a folder for the log of what was finished."""

    folder: Path
    store: str
    environment: dict = field(default_factory=dict)
    machine: str = "first"

    @classmethod
    def at(cls, folder, server=None):
        if server is None:
            return cls(folder, str(folder / "store"))
        return cls(folder, server.new_address(), server.environment)

    def on(self, machine):
        return replace(self, machine=machine)

    @contextmanager
    def entered(self):
        """A run that is noted as done has reached the bucket, however busy the machine is."""
        settings = self.environment | {"XDG_CACHE_HOME": str(self.folder / self.machine)}
        with cloud_settings(settings), mock.patch.object(sender, "PATIENCE_SECONDS", 600):
            yield


def _note_done(site, name):
    with (site.folder / "done").open("a") as log:
        log.write(f"{name}\n")


def recording(site):
    name, model = uuid.uuid4().hex, FakeListChatModel(responses=["Yes."])
    with rotwatch.record(site.store, arm=name, batch="night"):
        for number in range(CALLS):
            model.invoke(f"Question {number}")
    _note_done(site, name)


def committing(site):
    name = uuid.uuid4().hex
    run = RunBuilder({"arm": name, "batch": "night", "status": "finished"})
    conversation = run.scope(Scope("thread"))
    for _ in range(CALLS):
        run.call(Call(conversation, []), Reply(None))
    store_at(site.store).commit(run.tables())
    _note_done(site, name)


def importing(site):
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
        (site.folder / f"{name}.jsonl").write_text("".join(lines))
        with open_importer(store_at(site.store), {"arm": name, "batch": "night"}) as importer:
            import_paths([site.folder / f"{name}.jsonl"], importer, store_at(site.store).path)
    _note_done(site, name)


def packing(site):
    committing(site)
    pack(store_at(site.store))


def repeat(work, site, times=None, turns=None, grace=mirror.GRACE_SECONDS):
    """In a process of its own."""
    mirror.GRACE_SECONDS = grace
    with site.entered():
        # Makes the client, which takes longer than a turn.
        store_at(site.store).journal_files()
        for _ in count() if times is None else range(times):
            if turns:
                turns.send(time.monotonic())
            work(site)


def finished_runs(site):
    """The names of the runs that a process had finished before this moment."""
    log = site.folder / "done"
    return log.read_text().split("\n")[:-1] if log.exists() else []


def assert_nothing_lost_or_doubled(done, held):
    """`held` is each run's (name, status, answered calls)."""
    assert [name for name, copies in Counter(name for name, _, _ in held).items() if copies > 1] == []
    assert {(name, "finished", CALLS) for name in done} <= set(held)


def held_in_files(site):
    """What the store holds, without the time that judging takes."""
    with site.entered():
        contents = store_at(site.store).contents(verify=True)
    assert contents.problems == []
    traces = [{table: segment.read(table) for table in ("runs", "calls")} for segment in contents.segments]
    traces += [read_journal(journal) for journal in contents.journals.values()]
    answered = Counter(c["run_id"] for t in traces for c in t["calls"].to_pylist() if c["status"] == "answered")
    runs = [run for trace in traces for run in trace["runs"].to_pylist() if run["run_id"] not in contents.superseded]
    return [(run["arm"], run["status"], answered[run["run_id"]]) for run in runs]


def held_in_views(site):
    with site.entered():
        db = rotwatch.connect(site.store)
    assert db.sql("from store_problems").fetchall() == []
    # The trace's own files are read too, since packing must not take those from a reader.
    query = """select arm, run_metrics.status, model_calls from run_metrics
        where run_id in (select run_id from private.trace_runs)"""
    return db.sql(query).fetchall()


def kill_repeatedly(site, kills, seed=0):
    """Kills a process at a random point of each kind of work in turn, and looks at the store from another machine."""
    shares, kinds, seconds_a_turn = random.Random(seed), [recording, committing, importing, packing], {}
    with site.entered():
        committing(site)
    for work in islice(cycle(kinds), kills):
        turns, reporting = processes.Pipe(duplex=False)
        # With no grace period, a kill also falls among a pack's deletions.
        victim = processes.Process(target=repeat, args=(work, site, None, reporting, 0))
        victim.start()
        reporting.close()
        try:
            began = turns.recv()
            if work not in seconds_a_turn:
                seconds_a_turn[work] = turns.recv() - began
            time.sleep(shares.uniform(0, 1.5) * seconds_a_turn[work])
            assert victim.is_alive()
        finally:
            victim.kill()
            victim.join()
        assert_nothing_lost_or_doubled(finished_runs(site), held_in_files(site.on("second")))
    # What the killed processes left on their machine must reach the others too.
    assert sorted(held_in_files(site)) == sorted(held_in_files(site.on("second")))
    assert_nothing_lost_or_doubled(finished_runs(site), held := held_in_views(site.on("second")))
    return held
