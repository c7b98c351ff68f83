"""Commits imported runs, so that each thing in the source stands in the store once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import pyarrow.parquet as pq

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.fields import as_record, known
from rotwatch.sources.adapters.spans.trees import declared_in
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.contents import Contents
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.message import to_json
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import SCHEMAS, Row, Tables, concatenated
from rotwatch.trace.segment import Segment
from rotwatch.trace.store import Store, default_batch

# Bytes of rows that wait in memory before they are committed together.
_SEGMENT_WEIGHT = 8_000_000
_SEGMENT_RUNS = 500
_IN_PARTS = "another part of this trace was imported by itself; import all of its files together"
# The key in a run's metadata that lists its traces, if it has several.
JOINED_TRACES = "rotwatch_traces"
_SUPPLIED = ("arm", "context_window", "trigger")


@dataclass
class ImportTally:
    # (format, one of `new`, `replaced`, `unchanged`, `older`, `no calls`) -> how many runs.
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Batch -> the runs that now stand for the input, whether this import or an earlier one wrote them.
    runs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Batch -> those of them that this import wrote.
    written: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Another batch than this import's -> how many of its runs were imported anew.
    replaced_in: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass
class _StoredRun:
    header: Row
    # None until it is needed, for a run that an earlier import wrote.
    extent: tuple[set[str], int] | None
    segments_of: Callable[[str], dict[str, Segment]] | None = None

    def calls_and_messages(self) -> tuple[set[str], int]:
        if self.extent is None:
            self.extent = (set(self._column("calls", "external_id")), len(self._column("messages", "message")))
        return self.extent

    @property
    def instructions(self) -> list[str]:
        return self._column("instructions", "instruction")

    def _column(self, table: str, column: str) -> list[str]:
        segment = self.segments_of(self.header["batch"]).get(self.header["run_id"]) if self.segments_of else None
        if segment is None or table not in segment.files:
            return []
        rows = pq.read_table(segment.file(table), columns=[column], filters=[("run_id", "=", self.header["run_id"])])
        return list(rows[column].to_pylist())


class Importer:
    def __init__(self, store: Store, supplied: Row, new_redactor: Callable[[], Redactor], all_new: bool) -> None:
        """`supplied` holds the user's `batch`, and the `arm`, `context_window` and `trigger` for runs with none.
        Its `instructions` are declared for every run.

        `all_new` spares the listing of the store, for a caller who knows that it holds none of the input.
        """
        self.tally = ImportTally()
        self._store, self._supplied, self._new_redactor = store, known(supplied), new_redactor
        self._batch = self._supplied.pop("batch", None) or default_batch()
        self._instructions: list[str] = self._supplied.pop("instructions", [])
        # Called with the batch whenever a full segment has been committed.
        self.on_segment: Callable[[str], object] | None = None
        self._waiting: list[Tables] = []
        self._weight = 0
        self._stored: dict[tuple[str, str], list[_StoredRun]] = defaultdict(list)
        # Run id -> its batch, and the run that it superseded.
        self._lineage: dict[str, tuple[str, str | None]] = {}
        self._to_hide: list[str] = []

        @cache
        def segments_of(batch: str) -> dict[str, Segment]:
            segments = store.contents(batch, tables=("calls", "messages")).segments
            return {run: segment for segment in segments for run in segment.runs}

        contents = Contents() if all_new else store.contents(tables=("runs",))
        for segment in contents.segments:
            for header in segment.read("runs").to_pylist():
                if header["source_key"]:
                    self._lineage[header["run_id"]] = (header["batch"], header["supersedes"])
                if header["source_key"] and header["run_id"] not in contents.superseded:
                    self._stored[header["source"], header["source_key"]].append(_StoredRun(header, None, segments_of))
        self._keys = {(source, trace): key for source, key in self._stored for trace in self.traces_of(source, key)}

    def key_of(self, source: str, trace: str) -> str | None:
        """Returns the key of the run in which an earlier import stored the trace."""
        return self._keys.get((source, trace))

    def traces_of(self, source: str, key: str) -> set[str]:
        headers = [stored.header for stored in self._stored.get((source, key), ())]
        return {trace for header in headers for trace in as_record(header["metadata"]).get(JOINED_TRACES, [key])}

    def count_as_older(self, source: str, key: str) -> None:
        self._count(self._stored[source, key][0].header, "older")

    def skip_if_final(self, source: str, key: str) -> bool:
        """Counts a trace as unchanged, unread, if the store holds it whole and as the user now describes it."""
        for stored in self._stored.get((source, key), ()):
            header = stored.header
            is_whole = header["status"] != "unfinished" and not header["incomplete"]
            described = self._supplied | declared_in(as_record(header["metadata"]))
            if is_whole and described.items() <= header.items() and set(self._instructions) <= set(stored.instructions):
                self._count(header, "unchanged")
                return True
        return False

    def add(self, run: RunBuilder, steps: set[str] | None = None) -> None:
        """Queues a run unless it is stored. `steps` are the ids of all that was read of a trace, which has no forks."""
        header = run.header
        if not run.counts["calls"]:
            self.tally.counts[header["source"], "no calls"] += 1
            return
        calls = {call["external_id"] for call in run.rows["calls"].values()}
        versions = self._stored[header["source"], header["source_key"]]
        # Two forks of one session share a key, but neither holds all the calls of the other.
        earlier = next((stored for stored in versions if _nested(stored.calls_and_messages()[0], calls)), None)
        if steps is not None and versions:
            earlier = earlier or versions[0]
            stored_calls = earlier.calls_and_messages()[0]
            is_another_part = not (stored_calls <= steps or calls <= stored_calls)
            if is_another_part or (earlier.header["incomplete"] == _IN_PARTS and calls <= stored_calls):
                header["incomplete"] = _IN_PARTS
        before = earlier.header if earlier else {}
        if header["arm"] == "default":
            del header["arm"]
        for column in _SUPPLIED:
            header.setdefault(column, self._supplied.get(column, before.get(column)))
        header["arm"] = header["arm"] or "default"
        run.declare_if_given(self._instructions or (earlier.instructions if earlier else []))
        _redact(run, self._new_redactor())
        content = _digest(run)
        if earlier:
            if before["run_id"] == _run_id(content, before["supersedes"]):
                self._count(before, "unchanged")
                return
            if _nested(earlier.calls_and_messages()[0], calls) and _is_behind(run, calls, earlier):
                self._count(before, "older")
                return
        header |= {"batch": self._batch, "supersedes": before.get("run_id")}
        run_id = _run_id(content, header["supersedes"])
        for rows in run.rows.values():
            for row in rows.values():
                row["run_id"] = run_id
        self._lineage[run_id] = (self._batch, header["supersedes"])
        if earlier and before["batch"] != self._batch:
            self.tally.replaced_in[before["batch"]] += 1
            self._to_hide += self._versions_in_this_batch(before["run_id"])
        self._queue(run.tables())
        if earlier:
            versions.remove(earlier)
        versions.append(_StoredRun(dict.fromkeys(SCHEMAS["runs"].names) | header, (calls, run.counts["messages"])))
        self._count(header, "replaced" if earlier else "new")
        self.tally.written[self._batch].add(run_id)

    def flush(self) -> None:
        waiting, self._waiting, self._weight = self._waiting, [], 0
        hidden, self._to_hide = self._to_hide, []
        if waiting:
            self._store.commit(concatenated(waiting), hides=hidden)

    def _versions_in_this_batch(self, run_id: str | None) -> Iterator[str]:
        """Yields a run's versions in this batch, which when opened alone can't see that another superseded them."""
        while run_id is not None and run_id in self._lineage:
            batch, superseded = self._lineage[run_id]
            if batch == self._batch:
                yield run_id
            run_id = superseded

    def _queue(self, tables: Tables) -> None:
        self._waiting.append(tables)
        self._weight += sum(table.nbytes for table in tables.values())
        if self._weight > _SEGMENT_WEIGHT or len(self._waiting) >= _SEGMENT_RUNS:
            self.flush()
            if self.on_segment:
                self.on_segment(self._batch)

    def _count(self, header: Row, what: str) -> None:
        self.tally.counts[header["source"], what] += 1
        self.tally.runs[header["batch"]].add(header["run_id"])


@contextmanager
def open_importer(
    store: Store, supplied: Row, new_redactor: Callable[[], Redactor] = Redactor, all_new: bool = False
) -> Iterator[Importer]:
    """Opens the one import at a time, lest two find the same run new. Commits what was read even after an error."""
    with store.writing(), one_at_a_time(store, "import"):
        importer = Importer(store, supplied, new_redactor, all_new)
        try:
            yield importer
        finally:
            importer.flush()


def _redact(run: RunBuilder, redactor: Redactor) -> None:
    joined = as_record(run.header.get("metadata")).get(JOINED_TRACES)
    try:
        for row in run.every_row():
            redactor.row(row)
        redactor.mask_earlier(run.every_row())
    except Exception as error:
        # The error's own words could quote text that was to be redacted.
        raise RotwatchError(f"the --redact function raised {type(error).__name__}. Fix it, and import again.") from None
    if joined:
        # A later import finds the run by these ids.
        run.header["metadata"] = to_json(as_record(run.header["metadata"]) | {JOINED_TRACES: joined})
    if redactor.keeps_secrets:
        run.header["keeps_secrets"] = True


def _nested(one: set[str], other: set[str]) -> bool:
    return one <= other or other <= one


def _is_behind(run: RunBuilder, calls: set[str], stored: _StoredRun) -> bool:
    """Whether this is an earlier or a more damaged copy of what the store holds."""

    def progress(header: Row, calls: set[str], messages: int) -> tuple[int, bool, bool, int]:
        return len(calls), not header.get("incomplete"), header["status"] != "unfinished", messages

    return progress(run.header, calls, run.counts["messages"]) < progress(stored.header, *stored.calls_and_messages())


def _digest(run: RunBuilder) -> str:
    """Hashes what was read of a run, however the file was laid out."""
    digest = hashlib.sha256()
    for rows in run.rows.values():
        for row in rows.values():
            values = sorted((column, value) for column, value in known(row).items() if column != "run_id")
            digest.update(to_json(values).encode(errors="replace"))
    return digest.hexdigest()


def _run_id(content: str, supersedes: str | None) -> str:
    return hashlib.sha256(f"{content}{supersedes}".encode()).hexdigest()[:16]
