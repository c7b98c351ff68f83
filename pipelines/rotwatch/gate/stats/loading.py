"""Finds a batch in a store, and reads its arms."""

from rotwatch.errors import RotwatchError
from rotwatch.gate.stats.arms import ArmStats, load_arms
from rotwatch.judge.connection import open_store
from rotwatch.trace.location import Location
from rotwatch.trace.opening import store_at


def chosen_batch(store: Location, batch: str | None) -> str:
    store_at(store).require()
    batch = store_at(store).latest_batch() if batch is None else batch
    if batch is None:
        raise RotwatchError(f"{store} holds no runs. Record some with rotwatch.record, or name another --store.")
    return batch


def arms_of_batch(store: Location, batch: str) -> dict[str, ArmStats]:
    """Loads a batch's arms. Refuses one with a damaged file, since the runs that are left may not be typical."""
    store_at(store).require(batch)
    with open_store(store, batch=batch, verify=True) as db:
        if problems := db.sql("select file, problem from store_problems").fetchall():
            raise RotwatchError(f"batch '{batch}' can't be compared: {' '.join(problems[0])}. Restore it from a copy.")
        return load_arms(db, batch)
