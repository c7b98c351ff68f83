"""`rotwatch.connect`: a DuckDB connection with every view of a store."""

import glob
import os
import weakref
from collections.abc import Collection, Sequence, Set
from contextlib import suppress
from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from rotwatch.errors import RotwatchError
from rotwatch.judge.engine import create_live_views, judge, load, new_database
from rotwatch.judge.jobs import Judgements, Workers
from rotwatch.judge.logic import logic
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.judge.views import public_names
from rotwatch.trace.contents import Contents, noting_problems
from rotwatch.trace.journal import read_header, read_journal
from rotwatch.trace.message import to_json
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import SCHEMAS, Tables, concatenated
from rotwatch.trace.store import Store

# Every format has these, but for columns that read as null. The others are read only while runs are judged.
_TABLES_READ_DIRECTLY = ("runs", "calls", "messages", "facts", "instructions")


def connect(store: str | os.PathLike[str]) -> duckdb.DuckDBPyConnection:
    """Opens a store as it is now, with every view. A query first judges what it reads, if that was never done."""
    return hide_private_views(open_store(store, needs=()))


def hide_private_views(db: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    for name in [*public_names(), "batches", "store_problems"]:
        db.execute(f"create view main.{name} with (defer_binding) as from query_table(rotwatch_judged('{name}'))")
    db.execute("use memory.main")
    return db


def open_store(
    path: str | os.PathLike[str],
    batch: str | None = None,
    verify: bool = False,
    runs: Set[str] | None = None,
    needs: Collection[str] | None = None,
) -> duckdb.DuckDBPyConnection:
    """Like `connect`, with the private views too, and for one batch or some runs. `verify` checks every checksum.

    It judges every view now or, given `needs`, those views now and the others when a query reads them.
    """
    store = store_at(path)
    store.require()
    db = new_database()
    db.execute("create schema private; use memory.private")
    # The views read the store's files on demand, so nothing may delete those while the connection lives.
    weakref.finalize(db, os.close, store.hold())
    contents, unfinished = _snapshot(store, batch, verify, runs)
    opinions = read_opinions(store, batch)
    contents.problems += opinions.problems
    judgements = Judgements(store, contents, opinions)
    # A query that is being planned can be given only files, so what can't be saved has to be judged first.
    may_wait = needs is not None and bool(contents.segments) and _is_writable(store)
    if may_wait:
        judgements.complete(logic().stored_views_behind(needs or ()))
    if not may_wait or any(map(judgements.unsaved, logic().stored)):
        judgements.complete(logic().stored)
    still_open = judge(concatenated(unfinished), opinions) if unfinished or not contents.segments else {}

    _judge_while_planning(db, judgements)
    load(db, "superseded_runs", pa.table({"run_id": pa.array(sorted(contents.superseded), pa.string())}))
    for table in _TABLES_READ_DIRECTLY:
        files = [segment.file(table) for segment in contents.segments if table in segment.files and not segment.ceded]
        in_part = [segment.read(table).select(SCHEMAS[table].names) for segment in contents.segments if segment.ceded]
        in_memory = [SCHEMAS[table].empty_table(), *in_part, *(run[table] for run in unfinished)]
        listed = ", ".join("'" + glob.escape(str(file)).replace("'", "''") + "'" for file in files)
        _create_view(db, f"trace_{table}", listed and f"[{listed}]", in_memory, contents)
    for name in logic().stored:
        unsaved = judgements.unsaved(name)
        has_files = judgements.files(name) or (contents.segments and not unsaved)
        in_memory = unsaved + ([still_open[name]] if still_open else [])
        _create_view(db, name, f"rotwatch_files('{name}')" if has_files else "", in_memory, contents)
    _load_listings(db, contents)
    create_live_views(db)
    return db


def stored_views_of(store: Store, batches: Sequence[str], views: Collection[str]) -> Tables:
    """The rows of some batches, with no connection opened for each. Hold the store meanwhile."""
    together, opinions, unfinished = _several(store, batches)
    judgements = Judgements(store, together, opinions)
    judgements.complete(views)
    rest = [judge(concatenated(unfinished), opinions, views)] if unfinished or not together.segments else []
    is_current = ~pc.field("run_id").isin(pa.array(sorted(together.superseded), pa.string()))
    parts = {view: [*judgements.tables(view), *(judged[view] for judged in rest)] for view in views}
    return {view: pa.concat_tables(parts[view], promote_options="permissive").filter(is_current) for view in views}


def judge_on(workers: Workers, store: Store, batches: Sequence[str]) -> None:
    with store.held():
        together, opinions, _ = _several(store, batches)
        Judgements(store, together, opinions, workers).complete(logic().stored, must_save=True)


def _several(store: Store, batches: Sequence[str]) -> tuple[Contents, Opinions, list[Tables]]:
    together, opinions, unfinished = Contents(), Opinions(), []
    for batch in batches:
        contents, still_open = _snapshot(store, batch, False, None)
        together.segments += contents.segments
        # A run that another batch replaced still counts in its own.
        together.superseded |= contents.superseded & contents.runs_by_batch().get(batch, set())
        opinions.deciding |= read_opinions(store, batch).deciding
        unfinished += still_open
    return together, opinions, unfinished


def _is_writable(store: Store) -> bool:
    with suppress(RotwatchError), store.staging() as staged:
        staged.mkdir()
        (staged / "room").write_bytes(bytes(100_000))
        return True
    return False


def _judge_while_planning(db: duckdb.DuckDBPyConnection, judgements: Judgements) -> None:
    """DuckDB works out a table function's arguments when it plans a query, and only for the views that this reads."""

    def files(view: str) -> list[str]:
        judgements.on_demand([view])
        return [glob.escape(file) for file in judgements.files(view)]

    def judged(view: str) -> str:
        judgements.on_demand(logic().stored_views_behind([view]))
        return f"private.{view}"

    db.create_function("rotwatch_files", files, [duckdb.sqltypes.VARCHAR], duckdb.list_type(duckdb.sqltypes.VARCHAR))
    db.create_function("rotwatch_judged", judged, [duckdb.sqltypes.VARCHAR], duckdb.sqltypes.VARCHAR)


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


def _create_view(
    db: duckdb.DuckDBPyConnection, name: str, files: str, tables: Sequence[pa.Table], contents: Contents
) -> None:
    """`files` is SQL for a list of paths."""
    sources = [f"from read_parquet({files}, hive_partitioning = false, union_by_name = true)"] if files else []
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
    db.execute(f"create view {name} with (defer_binding) as {query}")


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
