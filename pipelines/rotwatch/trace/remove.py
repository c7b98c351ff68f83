"""Deletes from a store: whole batches, or files that nothing needs."""

import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.trace.journal import is_abandoned
from rotwatch.trace.locks import alone
from rotwatch.trace.store import Store, folder_name


def remove_batches(store: Store, batches: list[str]) -> None:
    with alone(store) as is_alone:
        if not is_alone:
            raise RotwatchError(f"another process has the store {store.path} open. Close it and try again.")
        for batch in batches:
            contents, name = store.contents(batch, check_files=False), folder_name(batch)
            if running := [run for run, journal in contents.journals.items() if not is_abandoned(journal)]:
                raise RotwatchError(f"run {running[0]} of batch '{batch}' is still being recorded. Wait for it.")
            # The plan goes last, so that the gate misses the runs of a batch that is only half removed.
            journals = [*contents.journals.values(), *contents.redundant]
            derived = store.path.glob(f"derived/*/{name}")
            delete(store, [*journals, store.path / "runs" / name, *derived, store.path / "plans" / f"{name}.json"])


def delete(store: Store, paths: Iterable[Path]) -> None:
    """Each path vanishes whole, by a rename. Only for a caller that is `alone`."""
    trash = store.path / "tmp"
    trash.mkdir(exist_ok=True)
    for path in paths:
        if path.exists():
            path.rename(trash / uuid.uuid4().hex)
    shutil.rmtree(trash)
