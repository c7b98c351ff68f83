"""Keeps the spans that a server receives, in the store's `inbox/`, and imports each trace once it falls idle.

Each server has an SQLite file of its own, which it keeps locked. A trace stays there for a while after its import, so
that a late span, or the next call of a slow loop, makes the whole run anew.
"""

import json
import logging
import sqlite3
import time
import uuid
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Literal

from rotwatch.sources.adapters.fields import Record
from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.spans import otel, otlp_protobuf
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.sources.importing.faults import WRONG_SHAPE
from rotwatch.sources.importing.importer import open_importer
from rotwatch.sources.importing.kept_steps import UNREAD, KeptTraces, StepKeeper
from rotwatch.sources.importing.loops import Loops
from rotwatch.sources.importing.spool import Spool
from rotwatch.sources.importing.traces import import_traces, is_a_lone_call
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row
from rotwatch.trace.store import Store, todays_batch

Signal = Literal["traces", "logs"]
_SIGNALS = {"traces": ("resourceSpans", otlp_protobuf.decode), "logs": ("resourceLogs", otlp_protobuf.decode_logs)}
KEPT_SECONDS = 1800
# A loop that never falls idle is imported in parts of this many calls.
_LONGEST_LOOP = 1000
# Sorting calls into loops reads the marks of them all, so it is given at most this share of the time.
_SORTING_SHARE = 0.1
_TRACES = """
    create table traces (
        trace text primary key, supplied text, heard_at real, has_root int,
        -- Null until its latest spans are read, and then `lone`, `calls` or `no calls`.
        kind text,
        -- Null while it waits to be imported.
        kept_until real
    );
    create index by_state on traces (kept_until, heard_at);
    create index by_kind on traces (kind);
"""
_HEARD = """insert into traces values (?, ?, ?, ?, null, null) on conflict do update
    set heard_at = excluded.heard_at, has_root = has_root or excluded.has_root, kind = null, kept_until = null"""
_ADOPT = """
    begin;
    insert into parts select source, trace, id, parent, file, is_patch, body + {rows} from dead.parts;
    insert into bodies (rowid, size, content) select rowid + {rows}, * from dead.bodies;
    insert into traces select trace, supplied, heard_at, has_root, null, kept_until from dead.traces where true
        on conflict do update set kept_until = null;
    commit;
"""
_log = logging.getLogger("rotwatch")


class SpanInbox:
    """Holds received spans, for one thread at a time. A disk fault is a RotwatchError, and loses none of them."""

    def __init__(self, store: Store, supplied: Row, redactor: Redactor) -> None:
        self._store, self._supplied, self._keeper = store, json.dumps(supplied), StepKeeper(redactor)
        # What waits in the inbox has been redacted already.
        self._masker = partial(Redactor, keep_secrets=redactor.keeps_secrets)
        self._folder = store.path / "inbox"
        self._loops, self._sort_again_at = Loops(), 0.0
        with self._writing(), one_at_a_time(store, "inbox"):
            self._folder.mkdir(exist_ok=True)
            others = sorted(self._folder.glob("*.spans"))
            self._db = sqlite3.connect(self._folder / f"{uuid.uuid4().hex}.spans", 0, check_same_thread=False)
            for resource in (self._db, self._loops):
                weakref.finalize(self, resource.close)
            # In this mode the lock is held until the process ends, which is how others know that it lives.
            self._db.executescript("pragma locking_mode = exclusive; pragma journal_mode = wal;")
            self._db.executescript(f"pragma synchronous = normal; {_TRACES}")
            self._spool = Spool(self._db)
            for path in others:
                self._adopt_if_dead(path)

    def receive(self, body: bytes, content_type: str, signal: Signal = "traces") -> None:
        """Takes one OTLP/HTTP export request. Raises ValueError if it is not one."""
        pool = MessagePool()
        spans = _spans(body, content_type, signal)
        records = [(trace, self._record(identity, span, pool)) for trace, identity, span in spans]
        with self._writing(), self._db:
            for trace, record in records:
                self._spool.add(otel.SOURCE, "", trace, record["id"], record)
                self._db.execute(_HEARD, (trace, self._supplied, time.time(), not record["parent_id"]))

    def settle(self, idle_seconds: float) -> dict[str, set[str]]:
        """Imports the traces that have had no span for that long, or all for 0. Returns batch -> the new runs."""
        now = time.time()
        idle_since = now - idle_seconds if idle_seconds else float("inf")
        with self._writing(), self._db:
            self._read_new(idle_since)
            idle = "kept_until is null and heard_at <= ? and +kind = ?"
            ready, passed_over = self._traces(idle, idle_since, "calls"), self._traces(idle, idle_since, "no calls")
            lone = self._traces(idle, idle_since, "lone")
            is_sorting_due = lone and (not idle_seconds or now >= self._sort_again_at)
            loops = self._ended_loops(lone, idle_since, now) if is_sorting_due else []
            for loop in loops:
                (passed_over if self._loops.repeats_larger_traces(loop) else ready).extend(loop)
            written = self._import(ready)
            self._keep(ready + passed_over, until=now + KEPT_SECONDS)
            self._keep([trace for loop in loops if len(loop) >= _LONGEST_LOOP for trace in loop], until=0)
            for trace in self._traces("kept_until < ?", now):
                self._spool.drop(otel.SOURCE, trace)
                self._loops.forget(trace)
                self._db.execute("delete from traces where trace = ?", (trace,))
        return written

    def _record(self, identity: str, span: Record, pool: MessagePool) -> Record:
        step = None
        try:
            step = otel.read_span(span, pool)
            return self._keeper.record(step)
        except Exception as error:
            # `redact` may raise anything, and the words of an error may hold what it was to hide.
            _log.warning("rotwatch: span %s could not be read or redacted (%s).", identity, type(error).__name__)
        now = datetime.now(UTC)
        step = step or TraceStep("chain", "", id=identity, parent_id=None, started_at=now, ended_at=now)
        outline = {name: getattr(step, name) for name in ("kind", "id", "parent_id", "started_at", "ended_at")}
        return outline | {"name": "", "error": UNREAD}

    def _read_new(self, idle_since: float) -> None:
        """Reads the traces that are idle, or have their root, which ends last: one may continue a waiting loop."""
        for trace in self._traces("kind is null and (has_root or heard_at <= ?)", idle_since):
            # The import reports one that can't be read.
            kind = "calls"
            with suppress(*WRONG_SHAPE):
                run, steps = KeptTraces(self._spool, ()).run(otel.SOURCE, trace, [trace])
                calls = [step for step in steps if step.kind == "llm"]
                kind = "lone" if is_a_lone_call(run, steps) else "calls" if calls else "no calls"
                self._loops.add(trace, calls, is_lone=kind == "lone")
            self._db.execute("update traces set kind = ? where trace = ?", (kind, trace))

    def _ended_loops(self, idle_calls: list[str], idle_since: float, now: float) -> list[list[str]]:
        began = time.thread_time()
        loops = self._loops.groups()
        self._sort_again_at = now + (time.thread_time() - began) / _SORTING_SHARE
        idle, fresh = set(idle_calls), set(self._traces("kept_until is null and heard_at > ?", idle_since))
        loops += [[trace] for trace in idle.difference(*loops)]
        ended = []
        for loop in loops:
            if fresh.isdisjoint(loop) or len(loop) >= _LONGEST_LOOP:
                ended += [loop] * (not idle.isdisjoint(loop))
            else:
                # Its calls that were imported before it resumed are needed again.
                self._db.executemany("update traces set kept_until = null where trace = ?", zip(loop))
        return ended

    def _import(self, traces: list[str]) -> dict[str, set[str]]:
        written: dict[str, set[str]] = defaultdict(set)
        by_options: dict[str, list[str]] = defaultdict(list)
        for trace in traces:
            [(options,)] = self._db.execute("select supplied from traces where trace = ?", (trace,))
            by_options[options].append(trace)
        for options, chosen in by_options.items():
            supplied = json.loads(options)
            supplied["batch"] = supplied.get("batch") or todays_batch()
            with (
                one_at_a_time(self._store, "inbox"),
                open_importer(self._store, supplied, self._masker, self._note_as_imported(chosen)) as importer,
            ):
                import_traces(KeptTraces(self._spool, chosen), importer)
            for problem in importer.tally.problems:
                _log.warning("rotwatch: %s", problem)
            for batch, runs in importer.tally.written.items():
                written[batch] |= runs
        return dict(written)

    def _note_as_imported(self, traces: list[str]) -> bool:
        """Notes traces as imported. Returns whether all are new, as is usual, so that the store need not be listed."""
        with closing(sqlite3.connect(self._folder / "imported.ids")) as db, db:
            db.execute("create table if not exists imported (trace text primary key) without rowid")
            return db.executemany("insert or ignore into imported values (?)", zip(traces)).rowcount == len(traces)

    def _traces(self, condition: str, *values: object) -> list[str]:
        return [trace for (trace,) in self._db.execute(f"select trace from traces where {condition}", values)]

    def _keep(self, traces: list[str], until: float) -> None:
        self._db.executemany("update traces set kept_until = ? where trace = ?", [(until, trace) for trace in traces])

    def _adopt_if_dead(self, path: Path) -> None:
        try:
            self._db.execute("attach ? as dead", (str(path),))
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                _log.warning("rotwatch: the spans in %s cannot be read (%s). Delete the file.", path, error)
            return
        if self._db.execute("select 1 from dead.sqlite_master where name = 'bodies'").fetchall():
            [(rows,)] = self._db.execute("select coalesce(max(rowid), 0) from bodies")
            self._db.executescript(_ADOPT.format(rows=rows))
        self._db.execute("detach dead")
        path.unlink()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._store.writing():
            try:
                yield
            except sqlite3.OperationalError as error:
                raise OSError(str(error)) from error


def _spans(body: bytes, content_type: str, signal: Signal) -> list[tuple[str, str, Record]]:
    kind = content_type.partition(";")[0].strip().lower()
    if kind not in ("application/json", "application/x-protobuf", "application/protobuf"):
        raise ValueError(f"the content type is {kind[:60]!r}. Send application/x-protobuf or application/json")
    envelope, decode = _SIGNALS[signal]
    try:
        request = json.loads(body) if kind == "application/json" else decode(body)
        if isinstance(request, dict) and isinstance(request.get(envelope, None if request else []), list):
            return [(str(trace), identity, span) for trace, identity, span in otel.split(request)]
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg})") from None
    except ValueError:
        raise
    except WRONG_SHAPE:
        pass
    raise ValueError(f"it is not an OTLP export request, with a list of {envelope}")
