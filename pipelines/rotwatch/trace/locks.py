"""Keeps processes that share a store out of each other's way. Every lock dies with its process."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from rotwatch.errors import RotwatchError
from rotwatch.trace.store import Store, folder_name


@contextmanager
def one_at_a_time(store: Store, work: str, refusal: str | None = None) -> Iterator[None]:
    """Waits for any other process that is at this work or, given a `refusal`, raises that."""
    store.create()
    lock = FileLock(store.path / "locks" / folder_name(work), blocking=refusal is None)
    try:
        held = lock.acquire()
    except Timeout:
        raise RotwatchError(refusal) from None
    with held:
        yield
