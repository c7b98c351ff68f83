"""Scores over a bounded number of batches, so that a report costs the same however old the store is."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rotwatch.judge.connection import open_store
from rotwatch.judge.derived import stored_chunks
from rotwatch.judge.engine import create_live_views, load, new_database
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.report.queries import rows
from rotwatch.trace.journal import read_header
from rotwatch.trace.schema import Row, Tables
from rotwatch.trace.store import Contents, Store, noting_problems

MAX_BATCHES = 30
_SOURCES = ("runs", "run_metrics", "instruction_counts", "run_judgements", "thread_starts")


def trend(path: Path, batch: str) -> dict[str, list[Row]]:
    store = Store(path)
    with store.held():
        contents = store.contents(check_files=False)
        still_open = _with_unfinished_runs(contents)
        opinions, names = read_opinions(store), _leading_up_to(batch, contents)
        nights = [_judgements(store, contents, opinions, name, name in still_open) for name in names]
    with new_database() as db:
        for name in _SOURCES:
            load(db, name, pa.concat_tables([night[name] for night in nights], promote_options="permissive"))
        create_live_views(db)
        return {name: rows(db, name) for name in ("trend", "changes")}


def _leading_up_to(batch: str, contents: Contents) -> list[str]:
    """The batch and those before it. Another experiment's are left out, as its arms may have the same names."""
    experiments = {name: plan.get("experiment") for name, plan in contents.plans.items()}
    earlier = [
        name
        for name in sorted(contents.written_at, key=contents.written_at.__getitem__)
        if contents.written_at[name] < contents.written_at.get(batch, 0)
        and experiments.get(name) == experiments.get(batch)
    ]
    return [*earlier, batch][-MAX_BATCHES:]


def _with_unfinished_runs(contents: Contents) -> set[str]:
    batches = set()
    for path in contents.journals.values():
        with noting_problems(contents, None, path):
            if header := read_header(path):
                batches.add(header["batch"])
    return batches


def _judgements(store: Store, contents: Contents, opinions: Opinions, batch: str, is_open: bool) -> Tables:
    """Read straight from the stored judgements where those are whole, as opening a batch lists the whole store."""
    runs = {run for segment in contents.segments if segment.batch == batch for run in segment.runs}
    chunks = stored_chunks(store, batch, runs, opinions)
    if not runs or is_open or runs.difference(*(chunk.runs for chunk in chunks)):
        with open_store(store.path, batch=batch) as db:
            return {name: db.table(name).to_arrow_table() for name in _SOURCES}
    current = pc.field("run_id").isin(pa.array(sorted(runs - contents.superseded), pa.string()))
    return {
        name: pa.concat_tables([pq.ParquetFile(chunk.file(name)).read() for chunk in chunks]).filter(current)
        for name in _SOURCES
    }
