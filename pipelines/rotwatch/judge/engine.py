"""Judges a trace: runs the ledger, the Python steps and the SQL views, each after the tables that it reads."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cache
from graphlib import TopologicalSorter

import duckdb
import pyarrow as pa

from rotwatch.judge.database import load, new_database
from rotwatch.judge.ledger.tables import LEDGER, ledger_of
from rotwatch.judge.opinions import Opinions
from rotwatch.judge.readings import PYTHON_STEPS
from rotwatch.judge.stages import STAGE_OF, VIEW_SCHEMAS, Stage
from rotwatch.judge.views import knowledge, views
from rotwatch.trace.redaction import without_secrets
from rotwatch.trace.schema import SCHEMAS, Tables

_COMMENT = re.compile(r"(?m)^ *--.*")
_SOURCE, _OWN_TABLE = re.compile(r"\b(?:from|join)\s+(\w+)"), re.compile(r"(\w+) as (?:materialized )?\(")
# DuckDB works on one while Python reads on another. More would only wait for Python's lock.
_THREADS = 2
_LARGE_BYTES = 1_000_000
# Planning is most of the cost of a small run, and DuckDB keeps no plan. So an empty table is planned once in a process.
_columns: dict[str, str] = {}


@cache
def sources() -> dict[str, set[str]]:
    """Returns, for each table of judging, the tables that it is made from."""
    inputs = [*(f"trace_{name}" for name in SCHEMAS), *knowledge(), "opinions", "ledger"]
    found = {name: set[str]() for name in inputs} | {name: {"ledger"} for name in LEDGER}
    found |= {name: step.reads for name, step in PYTHON_STEPS.items()}
    names = found.keys() | views().keys()
    for name, view in views().items():
        sql = _COMMENT.sub("", view.sql)
        found[name] = names.intersection(_SOURCE.findall(sql)).difference(_OWN_TABLE.findall(sql))
    return found


def steps_behind(wanted: Iterable[str], given: Collection[str] = ()) -> dict[str, set[str]]:
    """Returns the wanted tables and all that they need, each with its sources. A `given` one needs none."""
    needed, pending = dict[str, set[str]](), list(wanted)
    while pending:
        if (name := pending.pop()) not in needed:
            needed[name] = set() if name in given else sources()[name]
            pending += needed[name]
    return needed


def compute(
    db: duckdb.DuckDBPyConnection,
    trace: Tables,
    wanted: Collection[str],
    opinions: Opinions | None = None,
    given: Tables | None = None,
) -> Tables:
    """Fills `db` with the wanted tables. Returns the tables that Python made on the way, or was given."""
    trace = without_secrets(trace)
    tables = {f"trace_{name}": table for name, table in trace.items()} | _knowledge_tables() | (given or {})
    tables["opinions"] = (opinions or Opinions()).table()
    has_rows: dict[str, bool] = {}
    # Each thread keeps the memory of its largest step. Handing that back takes time, which a small trace can't spare.
    if is_large := sum(table.nbytes for table in trace.values()) > _LARGE_BYTES:
        db.execute("set allocator_flush_threshold = '1MB'; set allocator_bulk_deallocation_flush_threshold = '1MB'")

    def make(name: str) -> str:
        if name == "ledger":
            tables.update(ledger_of(trace, knowledge()))
            return name
        with db.cursor() as own:
            if name in PYTHON_STEPS and name not in tables:
                tables[name] = PYTHON_STEPS[name].compute(own)
            is_empty = len(tables[name]) == 0 if name in tables else _is_sure_to_be_empty(name, has_rows)
            if is_empty and name in _columns:
                own.execute(f"create table {name} ({_columns[name]})")
            elif name in tables:
                load(own, name, tables[name].combine_chunks())
            else:
                is_empty = own.execute(f"create table {name} as {views()[name].sql}").fetchall() == [(0,)]
            if is_empty and name not in _columns:
                _columns[name] = ", ".join(
                    f'"{each}" {kind}' for each, kind, *_ in own.sql(f"describe {name}").fetchall()
                )
        has_rows[name] = not is_empty
        if is_large:
            pa.default_memory_pool().release_unused()
        return name

    steps = steps_behind(wanted, given or ())
    order, running = TopologicalSorter(steps), set[Future[str]]()
    readers_left = Counter(source for name in steps for source in steps[name])
    order.prepare()
    pool = ThreadPoolExecutor(_THREADS)
    try:
        while order.is_active():
            running |= {pool.submit(make, name) for name in order.get_ready()}
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for name in (future.result() for future in done):
                order.done(name)
                readers_left.subtract(steps[name])
                for spent in steps[name].difference(wanted):
                    if not readers_left[spent]:
                        db.execute(f"drop table if exists {spent}")
    finally:
        pool.shutdown(cancel_futures=True)
    return tables


def _is_sure_to_be_empty(view: str, has_rows: dict[str, bool]) -> bool:
    return bool(needed := views()[view].empty_without) and not any(has_rows[name] for name in needed)


def judge(
    trace: Tables, stages: Sequence[Stage], opinions: Opinions | None = None, given: Tables | None = None
) -> dict[Stage, Tables]:
    """Returns what each stage stores: its views, and the tables that Python made for it, which later stages reuse.

    `given` is what the earlier stages stored.
    """
    judged: dict[Stage, Tables] = {}
    with new_database() as db:
        # On tables this small, DuckDB's own threads cost more than they save.
        db.execute("set threads = 1")
        made = compute(db, trace, [view for view in STAGE_OF if STAGE_OF[view] in stages], opinions, given)
        unstored = (LEDGER.keys() | PYTHON_STEPS.keys()) - STAGE_OF.keys() - set(given or ())
        for stage in stages:
            own = [view for view in STAGE_OF if STAGE_OF[view] == stage]
            reusable = unstored & (steps_behind(own, given or ()).keys() | LEDGER.keys())
            judged[stage] = {name: made[name] for name in reusable if "run_id" in made[name].column_names}
            judged[stage] |= {view: db.sql(f"from {view}").to_arrow_table().cast(VIEW_SCHEMAS[view]) for view in own}
            unstored -= reusable
    return judged


@cache
def _knowledge_tables() -> Tables:
    return {name: pa.Table.from_struct_array(pa.array(rows)) for name, rows in knowledge().items()}
