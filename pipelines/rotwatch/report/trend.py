"""Scores over a bounded number of batches, so that a report costs the same however old the store is."""

from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rotwatch.judge.connection import open_store
from rotwatch.judge.derived import stored_chunks
from rotwatch.judge.engine import create_live_views, load, new_database
from rotwatch.judge.opinions import read_opinions
from rotwatch.report.queries import rows
from rotwatch.trace.location import Location
from rotwatch.trace.schema import Row, Tables
from rotwatch.trace.store import Store

MAX_BATCHES = 30
_SOURCES = ("runs", "run_metrics", "instruction_counts", "run_judgements", "thread_starts")


def trend(location: Location, batch: str) -> dict[str, list[Row]]:
    store = Store(location)
    with store.held():
        nights = [_judgements(store, name) for name in _leading_up_to(batch, store)]
    with new_database() as db:
        for name in _SOURCES:
            load(db, name, pa.concat_tables([night[name] for night in nights], promote_options="permissive"))
        create_live_views(db)
        return {name: rows(db, name) for name in ("trend", "changes")}


def _leading_up_to(batch: str, store: Store) -> list[str]:
    """The batch and those before it. Another experiment's are left out, as its arms may have the same names."""

    def experiment_of(name: str) -> object:
        return store.plans(name).get(name, {}).get("experiment")

    written_at, experiment = store.batches(), experiment_of(batch)
    earlier = (
        name
        for name in sorted(written_at, key=written_at.__getitem__, reverse=True)
        if written_at[name] < written_at.get(batch, 0) and experiment_of(name) == experiment
    )
    return [batch, *islice(earlier, MAX_BATCHES - 1)][::-1]


def _judgements(store: Store, batch: str) -> Tables:
    """Read straight from the stored judgements where those are whole, which is quicker than opening every view."""
    contents = store.contents(batch, check_files=False)
    runs = contents.runs_by_batch().get(batch, set())
    chunks = stored_chunks(store, batch, runs, read_opinions(store, batch))
    if not runs or contents.journals or runs.difference(*(chunk.runs for chunk in chunks)):
        with open_store(store.location, batch=batch) as db:
            return {name: db.table(name).to_arrow_table() for name in _SOURCES}
    current = pc.field("run_id").isin(pa.array(sorted(runs - contents.superseded), pa.string()))
    return {
        name: pa.concat_tables([pq.ParquetFile(chunk.file(name)).read() for chunk in chunks]).filter(current)
        for name in _SOURCES
    }
