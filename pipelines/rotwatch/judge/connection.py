"""`rotwatch.connect`: a DuckDB connection with every view of a store."""

import glob
import os
import weakref
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from rotwatch.judge.database import create_live_views, load, new_database
from rotwatch.judge.jobs import Judgements, Workers
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.judge.stages import STAGE_OF, VIEW_SCHEMAS, Stage
from rotwatch.judge.views import public_names
from rotwatch.trace.contents import Contents, noting_problems
from rotwatch.trace.journal import read_header, read_journal
from rotwatch.trace.location import Location
from rotwatch.trace.message import to_json
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import SCHEMAS, Tables
from rotwatch.trace.store import Store

# Every format has these, but for columns that read as null. The others are read only while runs are judged.
_TABLES_READ_DIRECTLY = ("runs", "calls", "messages", "facts", "instructions")


def connect(store: str | os.PathLike[str]) -> duckdb.DuckDBPyConnection:
    """Opens a store as it is now, with every view. A query first judges what it reads, if that was never done."""
    return hide_private_views(open_store(store, stage=None))


def hide_private_views(db: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    for name in [*public_names(), "batches", "store_problems"]:
        db.execute(f"create view main.{name} with (defer_binding) as from private.{name}")
    db.execute("use memory.main")
    return db


def open_store(
    path: Location,
    batch: str | None = None,
    verify: bool = False,
    runs: Set[str] | None = None,
    stage: Stage | None = "details",
) -> duckdb.DuckDBPyConnection:
    """Opens all views, the private ones too, of a store, one batch or some runs. `verify` checks every checksum.

    It judges up to `stage` now, and any later stage when a query reads it.
    """
    store = store_at(path)
    store.require()
    db = new_database()
    db.execute("create schema private; use memory.private")
    # The views read the store's files on demand, so nothing may delete those while the connection lives.
    weakref.finalize(db, os.close, store.hold())
    contents, still_open = _snapshot(store, batch, verify, runs)
    opinions = read_opinions(store, batch)
    contents.problems += opinions.problems
    judgements = Judgements(store, contents, opinions, still_open)
    if stage:
        judgements.complete(stage)

    for table in _TABLES_READ_DIRECTLY:
        files = [
            segment.file(table)
            for segment in contents.segments
            if table in segment.files and not segment.runs_elsewhere
        ]
        in_part = [
            segment.read(table).select(SCHEMAS[table].names) for segment in contents.segments if segment.runs_elsewhere
        ]
        in_memory = pa.concat_tables([SCHEMAS[table].empty_table(), *in_part, *(run[table] for run in still_open)])
        _create_view(db, f"trace_{table}", files, in_memory, bool(contents.superseded))
    _create_judged_views(db, judgements, contents.superseded)
    _load_listings(db, contents)
    return db


def _create_judged_views(db: duckdb.DuckDBPyConnection, judgements: Judgements, superseded: Set[str]) -> None:
    load(db, "superseded_runs", pa.table({"run_id": pa.array(sorted(superseded), pa.string())}))
    for view, stage in STAGE_OF.items():
        held = [chunk.tables.get(view) for chunk in judgements.chunks]
        files, unsaved = ([each for each in held if isinstance(each, kind)] for kind in (Path, pa.Table))
        if not judgements.has(stage):
            _create_view(db, view, [], _JudgedWhenRead(judgements, view), bool(superseded))
        else:
            rest = pa.concat_tables([VIEW_SCHEMAS[view].empty_table(), *unsaved]) if unsaved or not files else None
            _create_view(db, view, files, rest, bool(superseded))
    create_live_views(db)


@dataclass
class _JudgedWhenRead:
    """A view that is not judged yet, as an Arrow stream. DuckDB asks for its rows only when it runs a query on it."""

    judgements: Judgements
    view: str

    def __arrow_c_schema__(self) -> object:
        return VIEW_SCHEMAS[self.view].__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.judgements.stream(self.view).__arrow_c_stream__(requested_schema)


def open_batches(store: Store, batches: Sequence[str], stage: Stage) -> duckdb.DuckDBPyConnection:
    """Opens the views of several batches, judged up to a stage, without the trace. Hold the store meanwhile."""
    judgements, superseded = _judgements_of(store, batches)
    judgements.complete(stage)
    _create_judged_views(db := new_database(), judgements, superseded)
    return db


def judge_batches(store: Store, batches: Sequence[str], workers: Workers | None = None) -> None:
    """Judges every stage now, so that no later query waits."""
    with store.held():
        _judgements_of(store, batches, workers)[0].complete("details")


def _judgements_of(store: Store, batches: Sequence[str], workers: Workers | None = None) -> tuple[Judgements, set[str]]:
    """Returns the judgements of several batches, and which of their runs were replaced."""
    together, opinions, still_open = Contents(), Opinions(), []
    for batch in batches:
        contents, unfinished = _snapshot(store, batch, False, None)
        together.segments += contents.segments
        # A run that another batch replaced still counts in its own.
        together.superseded |= contents.superseded & contents.runs_by_batch().get(batch, set())
        opinions.deciding |= read_opinions(store, batch).deciding
        still_open += unfinished
    return Judgements(store, together, opinions, still_open, workers), together.superseded


def _snapshot(store: Store, batch: str | None, verify: bool, runs: Set[str] | None) -> tuple[Contents, list[Tables]]:
    """Returns the store's contents, and the tables of the runs that are still open."""
    # Journals are read before segments are listed, since a run's journal is deleted once it is committed.
    journals = Contents()
    replayed = {}
    for path in store.journal_files():
        if runs is not None and path.stem not in runs:
            continue
        with noting_problems(journals, batch, path):
            if (header := read_header(path)) and batch in (None, header["batch"]):
                replayed[header["run_id"]] = read_journal(path)
    contents = store.contents(batch, verify=verify, runs=runs)
    if runs is not None:
        contents.superseded.update(run for segment in contents.segments for run in segment.runs if run not in runs)
    named = {problem.file for problem in contents.problems} | set(map(store.name_of, contents.redundant))
    unreadable = [problem._replace(file=store.name_of(problem.file)) for problem in journals.problems]
    contents.problems += [problem for problem in unreadable if problem.file not in named]
    return contents, [replayed[run] for run in contents.journals if run in replayed and run not in contents.superseded]


def _create_view(
    db: duckdb.DuckDBPyConnection,
    name: str,
    files: Sequence[Path],
    rest: pa.Table | _JudgedWhenRead | None,
    superseded: bool,
) -> None:
    """Makes one view of Parquet files and of rows in memory, without the runs in the table `superseded_runs`."""
    listed = ", ".join("'" + glob.escape(str(file)).replace("'", "''") + "'" for file in files)
    sources = [f"from read_parquet([{listed}], hive_partitioning = false, union_by_name = true)"] if files else []
    if rest is not None:
        db.from_arrow(rest).create_view(f"unsaved_{name}")
        sources.append(f"from unsaved_{name}")
    query = " union all by name ".join(sources)
    if files and isinstance(rest, pa.Table):
        # A file of an older format may have other columns.
        query = f"select {', '.join(rest.column_names)} from ({query})"
    if superseded:
        query = f"from ({query}) anti join superseded_runs using (run_id)"
    db.execute(f"create view {name} with (defer_binding) as {query}")


def _load_listings(db: duckdb.DuckDBPyConnection, contents: Contents) -> None:
    """Loads what the store holds besides runs: its plans, and the files that could not be read."""
    text, time = pa.string(), pa.timestamp("us", tz="UTC")
    plans = contents.plans.values()
    batches = [
        {
            "batch": plan["batch"],
            "experiment": plan.get("experiment"),
            "created_at": datetime.fromisoformat(plan["created_at"]),
            **{key: to_json(plan[key]) for key in ("settings", "policy") if plan.get(key) is not None},
        }
        for plan in plans
    ]
    listings = {
        "batches": (batches, {"batch": text, "experiment": text, "created_at": time, "settings": text, "policy": text}),
        "planned_runs": (
            [{**run, "batch": plan["batch"]} for plan in plans for run in plan.get("runs", ())],
            {"batch": text, "arm": text, "task": text, "repeat": pa.int64(), "config_hash": text},
        ),
        "store_problems": (
            [problem._asdict() for problem in contents.problems],
            {"batch": text, "file": text, "problem": text},
        ),
    }
    for name, (rows, columns) in listings.items():
        load(db, name, pa.Table.from_pylist(rows, schema=pa.schema(columns)))
