"""Scores over a bounded number of batches, so that a report costs the same however old the store is."""

from itertools import islice

from rotwatch.judge.connection import stored_views_of
from rotwatch.judge.engine import create_live_views, load, new_database
from rotwatch.judge.logic import logic
from rotwatch.report.queries import rows
from rotwatch.trace.location import Location
from rotwatch.trace.schema import Row
from rotwatch.trace.store import Store

MAX_BATCHES = 30
# The views that its queries read.
_READ = ("arm_scores", "findings", "runs")


def trend(location: Location, batch: str) -> dict[str, list[Row]]:
    store = Store(location)
    with store.held():
        judged = stored_views_of(store, _leading_up_to(batch, store), logic().stored_views_behind(_READ))
    with new_database() as db:
        for name, table in judged.items():
            load(db, name, table)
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
