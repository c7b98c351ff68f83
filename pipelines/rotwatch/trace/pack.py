"""Merges a batch's many small segments into few large ones, and deletes what that leaves redundant."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rotwatch.trace.journal import is_abandoned, read_journal
from rotwatch.trace.segment import in_groups, read_together
from rotwatch.trace.store import Store, noting_problems

MAX_SEGMENT_WEIGHT = 64_000_000


def pack(store: Store, batch: str | None = None) -> int:
    """Packs one batch or all, and returns how many segments were merged. Damaged ones stay as they are."""
    merged = 0
    # One packer at a time, so that segments never overlap in part.
    with store.held(), (store.path / "pack.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _commit_abandoned_journals(store, batch)
        segments = sorted(store.contents(batch, verify=True).segments, key=lambda segment: segment.written_at)
        for name in {segment.batch for segment in segments}:
            for group in in_groups([segment for segment in segments if segment.batch == name], MAX_SEGMENT_WEIGHT):
                if len(group) > 1:
                    store.commit(read_together(group), written_at=group[-1].written_at)
                    merged += len(group)
    sweep(store, batch)
    return merged


def _commit_abandoned_journals(store: Store, batch: str | None) -> None:
    contents = store.contents(batch)
    for path in contents.journals.values():
        tables = None
        with noting_problems(contents, batch, path):
            # Listed again, since the writer may have committed the run just before it died.
            if is_abandoned(path) and path in store.contents(batch, check_files=False).journals.values():
                tables, written_at = read_journal(path).tables(), path.stat().st_mtime
        if tables:
            store.commit(tables, written_at)


def sweep(store: Store, batch: str | None = None) -> bool:
    """Deletes redundant files. While anyone else has the store open it does nothing, and returns False."""
    with alone(store) as is_alone:
        if is_alone:
            delete(store, store.contents(batch, verify=True).redundant)
        return is_alone


@contextmanager
def alone(store: Store) -> Iterator[bool]:
    """Keeps readers and writers waiting, if there are none now."""
    descriptor = os.open(store.path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        except BlockingIOError:
            is_alone = False
        yield is_alone
    finally:
        os.close(descriptor)


def delete(store: Store, paths: Iterable[Path]) -> None:
    """Each path vanishes whole, by a rename. Only for a caller that is `alone`."""
    trash = store.path / "tmp"
    trash.mkdir(exist_ok=True)
    for path in paths:
        if path.exists():
            path.rename(trash / uuid.uuid4().hex)
    shutil.rmtree(trash)
