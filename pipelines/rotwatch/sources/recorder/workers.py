"""Gives a block's context to the threads and processes that it hands work to, which Python does not.

Without it, the threads of two open blocks could not be told apart, and a call in another process would leave no mark.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial, wraps
from multiprocessing.pool import Pool
from multiprocessing.process import BaseProcess
from typing import Any

from rotwatch.sources.recorder import blocks

_started_by: ContextVar[blocks.Block | None] = ContextVar("rotwatch_started_by", default=None)
# Installs the hooks for a block. It is pickled by name, so a spawned worker imports it.
_Install = Callable[[blocks.Block], object]


class _BlockWork:
    """A function that runs for the block that handed it over, or for none."""

    def __init__(self, work: Callable[..., Any], install: _Install, is_a_thread: bool = False) -> None:
        self._work, self._install, self._block, self._is_a_thread = work, install, blocks.innermost(), is_a_thread

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._block and not self._block.recording:
            # A process that was not forked has none of this yet.
            self._install(self._block)
        if self._is_a_thread:
            _started_by.set(self._block)
        token = blocks.active.set(self._block)
        try:
            return self._work(*args, **kwargs)
        finally:
            blocks.active.reset(token)


def follow_workers(install: _Install) -> None:
    for pool in (ThreadPoolExecutor, ProcessPoolExecutor):
        _wrap(pool, "submit", partial(_submit, install))
    for method in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        _wrap(Pool, method, partial(_submit, install))
    _wrap(threading.Thread, "start", partial(_start_thread, install))
    _wrap(BaseProcess, "start", partial(_start_process, install))
    _wrap(queue.Queue, "get", _get)


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(original, self, *args, **kwargs) if blocks.are_any_open() else original(self, *args, **kwargs)

    setattr(owner, name, method)


def _submit(install: _Install, submit: Callable[..., Any], pool: Any, /, *args: Any, **kwargs: Any) -> Any:
    # Work from outside any block is carried too, since the worker may have been started inside one.
    if args:
        args = (_BlockWork(args[0], install), *args[1:])
    elif "func" in kwargs:
        kwargs["func"] = _BlockWork(kwargs["func"], install)
    return submit(pool, *args, **kwargs)


def _start_thread(install: _Install, start: Callable[..., None], thread: Any) -> None:
    if blocks.innermost():
        thread.run = _BlockWork(thread.run, install, is_a_thread=True)
    start(thread)


def _start_process(install: _Install, start: Callable[..., None], process: Any) -> None:
    own_run = vars(process).get("run")
    if blocks.innermost():
        # A bound method is pickled by its function's name, which a decorator may have changed.
        process.run = _BlockWork(own_run or partial(_run_process, process), install)
    try:
        start(process)
    finally:
        # The child has its copy, and this one would keep the process and its pipes alive in a cycle.
        if not own_run:
            vars(process).pop("run", None)


def _run_process(process: Any) -> None:
    type(process).run(process)


def _get(get: Callable[..., Any], channel: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Detaches a thread that reads a queue from the block that started it, since it may work for anyone."""
    block = _started_by.get()
    # A stack is a pool of connections.
    is_a_worker = block and block is blocks.active.get() and not isinstance(channel, queue.LifoQueue)
    if block and is_a_worker and block.recording and not block.recording.only_own:
        blocks.active.set(None)
    return get(channel, *args, **kwargs)
