"""`rotwatch.connect`: a DuckDB connection with every view of a store."""

import glob
import logging
import os
import weakref
from collections.abc import Iterator, Sequence, Set
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rotwatch.errors import RotwatchError
from rotwatch.judge.derived import Chunk, save_chunk, stored_chunks
from rotwatch.judge.engine import create_live_views, judge, load, new_database
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.judge.views import kept_names, public_names
from rotwatch.trace.contents import Contents, noting_problems
from rotwatch.trace.journal import read_header, read_journal
from rotwatch.trace.message import to_json
from rotwatch.trace.schema import SCHEMAS, Tables, concatenated
from rotwatch.trace.segment import Segment, in_groups, read_together
from rotwatch.trace.store import Store
from rotwatch.wording import counted

_log = logging.getLogger("rotwatch")
_MAX_WEIGHT_AT_ONCE = 64_000_000
_RUNS_WORTH_A_NOTICE = 1000
# Every format has these, but for columns that read as null. The others are read only while runs are judged.
_TABLES_READ_DIRECTLY = ("runs", "calls", "messages", "facts", "instructions")


def connect(store: str | os.PathLike[str]) -> duckdb.DuckDBPyConnection:
    """Opens a store as it is now, with every view. Runs that were never judged are judged first."""
    return hide_private_views(open_store(store))


def hide_private_views(db: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    for name in [*public_names(), "batches", "store_problems"]:
        db.execute(f"create view main.{name} with (defer_binding) as from private.{name}")
    db.execute("use memory.main")
    return db


def open_store(
    path: str | os.PathLike[str], batch: str | None = None, verify: bool = False, runs: Set[str] | None = None
) -> duckdb.DuckDBPyConnection:
    """Like `connect`, with the private views too, and for one batch or some runs. `verify` checks every checksum."""
    store = Store(path)
    store.require()
    db = new_database()
    db.execute("create schema private; use memory.private")
    # The views read the store's files on demand, so nothing may delete those while the connection lives.
    weakref.finalize(db, os.close, store.hold())
    contents, unfinished = _snapshot(store, batch, verify, runs)
    opinions = read_opinions(store, batch)
    contents.problems += opinions.problems
    chunks, unsaved = _judge_committed(store, contents, opinions)
    if unfinished or not (chunks or unsaved):
        unsaved.append(judge(concatenated(unfinished), opinions))

    load(db, "superseded_runs", pa.table({"run_id": pa.array(sorted(contents.superseded), pa.string())}))
    for table in _TABLES_READ_DIRECTLY:
        files = [segment.file(table) for segment in contents.segments if table in segment.files and not segment.ceded]
        in_part = [segment.read(table).select(SCHEMAS[table].names) for segment in contents.segments if segment.ceded]
        in_memory = [SCHEMAS[table].empty_table(), *in_part, *(run[table] for run in unfinished)]
        _create_view(db, f"trace_{table}", files, in_memory, contents)
    for name in kept_names():
        _create_view(db, name, [chunk.file(name) for chunk in chunks], [judged[name] for judged in unsaved], contents)
    _load_listings(db, contents)
    create_live_views(db)
    return db


def _snapshot(store: Store, batch: str | None, verify: bool, runs: Set[str] | None) -> tuple[Contents, list[Tables]]:
    """The store's contents, and its unfinished runs."""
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


def _judge_committed(store: Store, contents: Contents, opinions: Opinions) -> tuple[list[Chunk], list[Tables]]:
    """The judgements that are on disk, and those that a read-only or full disk did not take."""
    chunks: list[Chunk] = []
    unsaved: list[Tables] = []
    pending: dict[str, set[str]] = {}
    for batch, runs in sorted(contents.runs_by_batch().items()):
        stored = stored_chunks(store, batch, runs, opinions)
        chunks += stored
        pending[batch] = runs.difference(*(chunk.runs for chunk in stored))
    if (count := sum(map(len, pending.values()))) >= _RUNS_WORTH_A_NOTICE:
        _log.warning("rotwatch: judging %s, which is done once and may take minutes.", counted(count, "run"))
    for batch, runs in pending.items():
        for trace in _traces_of(runs, contents.segments):
            judged = judge(trace, opinions)
            try:
                chunks.append(save_chunk(store, batch, judged))
            except RotwatchError:
                unsaved.append(judged)
    return chunks, unsaved


def _traces_of(runs: set[str], segments: list[Segment]) -> Iterator[Tables]:
    """These runs' tables, as much at a time as fits in memory."""
    holders = [segment for segment in segments if not runs.isdisjoint(segment.runs)] if runs else []
    wanted = pa.array(sorted(runs), pa.string())
    for group in in_groups(holders, _MAX_WEIGHT_AT_ONCE):
        trace = read_together(group)
        yield {name: table.filter(pc.is_in(table["run_id"], wanted)) for name, table in trace.items()}


def _create_view(
    db: duckdb.DuckDBPyConnection, name: str, files: Sequence[Path], tables: Sequence[pa.Table], contents: Contents
) -> None:
    sources = []
    if files:
        paths = ", ".join("'" + glob.escape(str(file)).replace("'", "''") + "'" for file in files)
        sources.append(f"from read_parquet([{paths}], hive_partitioning = false, union_by_name = true)")
    if tables:
        db.execute("create schema if not exists unsaved")
        load(db, f"unsaved.{name}", pa.concat_tables(tables))
        sources.append(f"from unsaved.{name}")
    query = " union all by name ".join(sources)
    if tables:
        # A file of an older format may have other columns.
        query = f"select {', '.join(tables[0].column_names)} from ({query})"
    if contents.superseded:
        query = f"from ({query}) anti join superseded_runs using (run_id)"
    db.execute(f"create view {name} as {query}")


def _load_listings(db: duckdb.DuckDBPyConnection, contents: Contents) -> None:
    """What the store holds besides runs: its plans, and the files that could not be read."""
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
