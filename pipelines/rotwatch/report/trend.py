"""Scores over a bounded number of batches, so that a report costs the same however old the store is."""

from typing import Any

import pyarrow.compute as pc

from rotwatch.gate.policy import Policy
from rotwatch.judge.connection import open_batches
from rotwatch.report.queries import follow_policy, rows
from rotwatch.report.shifts import shifts
from rotwatch.trace.location import Location
from rotwatch.trace.opening import store_at
from rotwatch.trace.plans import created_at
from rotwatch.trace.store import Store

MAX_BATCHES = 30


def trend(location: Location, batch: str, policy: Policy) -> dict[str, list[Any]]:
    store = store_at(location)
    with store.held():
        batches = _leading_up_to(batch, store)
        with open_batches(store, batches, "findings") as db:
            shown: dict[str, list[Any]] = {"batches": batches, "severities": follow_policy(db, policy)}
            shown |= {name: rows(db, name, batches=batches) for name in ("trend", "changes")}
            earlier = rows(db, "trend_runs", batches=batches[:-1]) if len(batches) > 1 else []
            return shown | {"shifts": shifts(shown["trend"]), "trend_runs": earlier}


def _leading_up_to(batch: str, store: Store) -> list[str]:
    """Returns the batch and those of its experiment begun before it. Another's arms may have the same names."""

    def experiment_of(name: str) -> object:
        return store.plans(name).get(name, {}).get("experiment")

    written_at, experiment = store.batches(), experiment_of(batch)
    if written_at.keys() <= {batch}:
        return [batch]
    end = _begun_at(store, batch, written_at.get(batch, 0))
    earlier: list[tuple[float, str]] = []
    for name in sorted(written_at.keys() - {batch}, key=written_at.__getitem__, reverse=True):
        # No batch begins after its last write, so none of the rest can be among the latest.
        if len(earlier) == MAX_BATCHES - 1 and written_at[name] < earlier[0][0]:
            break
        if experiment_of(name) == experiment and (begun_at := _begun_at(store, name, written_at[name])) < end:
            earlier = sorted([*earlier, (begun_at, name)])[1 - MAX_BATCHES :]
    return [*(name for _, name in earlier), batch]


def _begun_at(store: Store, batch: str, written_at: float) -> float:
    """Returns when a batch was begun.

    A pack keeps only the latest time of writing, so runs count too: those recorded here, as imports may be old.
    """
    contents = store.contents(batch, tables=["runs"])
    times = [written_at, *map(created_at, contents.plans.values())]
    for segment in contents.segments:
        recorded = segment.read("runs").filter(pc.field("source") == "record")
        start = pc.min(recorded["started_at"]).as_py()
        times += [segment.written_at, *([start.timestamp()] if start else [])]
    return min(times)
