"""Merges a batch's many small segments into few large ones, and deletes what that leaves redundant."""

from collections import Counter

from rotwatch.trace.contents import noting_problems
from rotwatch.trace.journal import is_abandoned, last_written, read_header, read_journal
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.segment import in_groups, read_together
from rotwatch.trace.store import Store

MAX_SEGMENT_WEIGHT = 64_000_000


def pack(store: Store, batch: str | None = None) -> int:
    """Packs one batch or all, and returns how many segments were merged. Damaged ones stay as they are."""
    # The lock only spares work. Packers on two machines may merge the same runs, and readers take each once.
    with store.held(), one_at_a_time(store, "pack"):
        _commit_abandoned_journals(store, batch)
        merged = sum(_merge(store, name) for name in (scattered_batches(store) if batch is None else [batch]))
    store.delete_redundant(batch)
    return merged


def scattered_batches(store: Store) -> list[str]:
    """Returns the batches that are in several segments. The files of the others need not be read, or fetched."""
    segments = Counter(segment.batch for segment in store.contents(check_files=False).segments)
    return sorted(batch for batch, count in segments.items() if count > 1)


def _merge(store: Store, batch: str) -> int:
    merged = 0
    segments = sorted(store.contents(batch, verify=True).segments, key=lambda segment: segment.written_at)
    for group in in_groups({segment: segment.weight for segment in segments}, MAX_SEGMENT_WEIGHT):
        # Readers prefer the segment with more runs, so one that has no more than a part of it would go unused.
        if sum(len(segment.runs) for segment in group) > max(
            len(segment.runs) + segment.runs_elsewhere for segment in group
        ):
            hidden = [run for segment in group for run in segment.supersedes]
            store.commit(read_together(group), group[-1].written_at, hidden, is_packed=True)
            merged += len(group)
    return merged


def _commit_abandoned_journals(store: Store, batch: str | None) -> None:
    contents = store.contents(batch, check_files=False)
    for run_id, path in contents.journals.items():
        header, tables = None, None
        with noting_problems(contents, batch, path):
            header = read_header(path) if is_abandoned(path) else None
        if not header:
            continue
        # Listed again, since the writer may have committed the run just before it died.
        store.send()
        if run_id in store.contents(header["batch"], check_files=False, runs={run_id}).journals:
            with noting_problems(contents, batch, path):
                tables, written_at = read_journal(path), last_written(path, header)
        if tables:
            store.commit(tables, min(written_at, contents.written_at[header["batch"]]))
