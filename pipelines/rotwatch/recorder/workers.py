"""Follows work that is handed to another thread or process from inside a `record` block.

Python gives a thread none of its starter's context, and a pool's worker none of its caller's. So the standard ways of
handing work over are wrapped, once. Outside a block they do what they did.
"""

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from multiprocessing.pool import Pool
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from rotwatch.trace.journal import mark_incomplete

if TYPE_CHECKING:
    from rotwatch.recorder.exchanges import Exchanges

IN_ANOTHER_PROCESS = "a model was called in a worker process; open `rotwatch.record` inside the worker instead"


class Listener:
    """Stands for an open recording. In any other process it can only mark that recording's journal."""

    def __init__(self, journal: Path, sees_clients: bool, process: int | None = None) -> None:
        self.journal, self.sees_clients, self._process = journal, sees_clients, process
        self.is_open = True
        self.handler: Any = None
        self.exchanges: Exchanges | None = None
        # Address -> an item that was put on a queue inside the block, and has not been taken off.
        self.queued: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Listener, (self.journal, self.sees_clients)

    @property
    def is_here(self) -> bool:
        return self._process == os.getpid()

    def note_unseen_call(self) -> None:
        mark_incomplete(self.journal, IN_ANOTHER_PROCESS)

    def note_unseen_client(self) -> None:
        """Apart from the journal's own mark, since a side call that is missing leaves the run whole."""
        with suppress(OSError):
            if self.journal.exists():
                self._client_mark.touch()

    def take_unseen_client(self) -> bool:
        try:
            self._client_mark.unlink()
        except OSError:
            return False
        return True

    @property
    def _client_mark(self) -> Path:
        return self.journal.with_suffix(".unseen")


active: ContextVar[Listener | None] = ContextVar("rotwatch_listener", default=None)
open_listeners: set[Listener] = set()
# The block that started a thread or gave it its present work, and the one whose item it last took off a queue.
_adopted: WeakKeyDictionary[threading.Thread, Listener | None] = WeakKeyDictionary()
_taken: WeakKeyDictionary[threading.Thread, Listener] = WeakKeyDictionary()


def current() -> Listener | None:
    """The block that this code runs in, or that gave this thread its work."""
    if (listener := active.get()) and listener.is_open:
        return listener
    thread = threading.current_thread()
    return next((found for found in (_taken.get(thread), _adopted.get(thread)) if found and found.is_open), None)


class _Carried:
    """A function that runs for the block that handed it over, or for none."""

    def __init__(self, work: Callable[..., Any], listener: Listener | None) -> None:
        self._work, self._listener = work, listener

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._listener and not self._listener.is_here:
            # A process that was not forked has none of this yet.
            from rotwatch.recorder import hook

            hook.install(clients=self._listener.sees_clients)
        thread = threading.current_thread()
        _taken.pop(thread, None)
        before, _adopted[thread] = _adopted.get(thread), self._listener
        token = active.set(self._listener)
        try:
            return self._work(*args, **kwargs)
        finally:
            active.reset(token)
            _adopted[thread] = before


def follow_workers() -> None:
    for pool in (ThreadPoolExecutor, ProcessPoolExecutor):
        _wrap(pool, "submit", _with_carried_work)
    for method in ("apply_async", "_map_async", "imap", "imap_unordered"):
        _wrap(Pool, method, _with_carried_work)
    _wrap(threading.Thread, "start", _start_thread)
    _wrap(BaseProcess, "start", _start_process)
    _wrap(queue.Queue, "put", _put)
    _wrap(queue.Queue, "get", _get)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original, self, *args, **kwargs)

    setattr(owner, name, method)


def _with_carried_work(submit: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    # While any block is open, work from outside it is carried too, since the worker may have been started inside.
    if open_listeners and args:
        args = (_Carried(args[0], current()), *args[1:])
    elif open_listeners and "func" in kwargs:
        kwargs["func"] = _Carried(kwargs["func"], current())
    return submit(pool, *args, **kwargs)


def _start_thread(start: Callable[..., None], thread: threading.Thread) -> None:
    if listener := current():
        _adopted[thread] = listener
    start(thread)


def _start_process(start: Callable[..., None], process: Any) -> None:
    if (listener := current()) and getattr(process, "_target", None):
        process._target = _Carried(process._target, listener)
    start(process)


def _put(put: Callable[..., None], channel: Any, /, item: Any, *args: Any, **kwargs: Any) -> None:
    if open_listeners and (listener := current()):
        listener.queued[id(item)] = item
    put(channel, item, *args, **kwargs)


def _get(get: Callable[..., Any], channel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A thread that takes an item off a queue works for the block that put it there, until it takes the next."""
    item = get(channel, *args, **kwargs)
    if not open_listeners:
        return item
    for listener in open_listeners.copy():
        with suppress(KeyError):
            del listener.queued[id(item)]
            _taken[threading.current_thread()] = listener
            return item
    _taken.pop(threading.current_thread(), None)
    return item
