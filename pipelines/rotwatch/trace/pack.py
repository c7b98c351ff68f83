"""Merges a batch's many small segments into few large ones, and deletes what that leaves redundant."""

from rotwatch.trace.journal import is_abandoned, read_journal
from rotwatch.trace.locks import alone, one_at_a_time
from rotwatch.trace.remove import delete
from rotwatch.trace.segment import in_groups, read_together
from rotwatch.trace.store import Store, noting_problems

MAX_SEGMENT_WEIGHT = 64_000_000


def pack(store: Store, batch: str | None = None) -> int:
    """Packs one batch or all, and returns how many segments were merged. Damaged ones stay as they are."""
    merged = 0
    # One packer at a time, so that segments never overlap in part.
    with store.held(), one_at_a_time(store, "pack"):
        _commit_abandoned_journals(store, batch)
        segments = sorted(store.contents(batch, verify=True).segments, key=lambda segment: segment.written_at)
        for name in {segment.batch for segment in segments}:
            for group in in_groups([segment for segment in segments if segment.batch == name], MAX_SEGMENT_WEIGHT):
                if len(group) > 1:
                    store.commit(read_together(group), written_at=group[-1].written_at)
                    merged += len(group)
    # While anyone else has the store open, the redundant files stay for the next pack.
    with alone(store) as is_alone:
        if is_alone:
            delete(store, store.contents(batch, verify=True).redundant)
    return merged


def _commit_abandoned_journals(store: Store, batch: str | None) -> None:
    contents = store.contents(batch)
    for path in contents.journals.values():
        tables = None
        with noting_problems(contents, batch, path):
            # Listed again, since the writer may have committed the run just before it died.
            if is_abandoned(path) and path in store.contents(batch, check_files=False).journals.values():
                tables, written_at = read_journal(path), path.stat().st_mtime
        if tables:
            store.commit(tables, min(written_at, contents.written_at[tables["runs"]["batch"][0].as_py()]))
