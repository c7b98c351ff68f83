"""Holds a run to its step and time limits, whatever agent it runs."""

import concurrent.futures.thread
import contextvars
import itertools
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelError

from rotwatch.lab.experiment.spec import Limits

_POLL_SECONDS = 0.1
T = TypeVar("T")

# LangChain logs whatever a callback raises, and the watchdog raises on purpose.
logging.getLogger("langchain_core.callbacks.manager").addFilter(lambda record: "Watchdog." not in record.getMessage())


class LimitExceeded(ModelError):
    """A ModelError that is not retryable, since the summariser retries any other exception."""


class Watchdog(BaseCallbackHandler):
    """Stops the agent at its next model call, token or tool call, once the run is over for any reason."""

    raise_error = True

    def __init__(self, limits: Limits, interrupted: threading.Event) -> None:
        self._limits = limits
        self._interrupted = interrupted
        self._steps = itertools.count(1)
        self._abandoned = False

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self._stop_if_abandoned()
        if next(self._steps) > self._limits.steps:
            raise LimitExceeded(f"the run passed its limit of {self._limits.steps} steps (limits.steps)")

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        self._stop_if_abandoned()

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        self._stop_if_abandoned()

    def _stop_if_abandoned(self) -> None:
        if self._abandoned:
            raise LimitExceeded("the run is over")

    def watch(self, work: Callable[[], T]) -> T:
        """Does the work in a thread that can be left behind, since a hung tool or server reaches no callback."""
        result: Future[T] = Future()

        def report() -> None:
            try:
                result.set_result(work())
            except SystemExit as error:
                result.set_exception(RuntimeError(f"the agent called sys.exit({error.code!r})"))
            except BaseException as error:
                result.set_exception(error)

        deadline = time.monotonic() + self._limits.seconds
        threading.Thread(target=contextvars.copy_context().run, args=[report], daemon=True).start()
        try:
            while not wait([result], _POLL_SECONDS).done:
                if self._interrupted.is_set():
                    raise KeyboardInterrupt
                if time.monotonic() > deadline:
                    raise LimitExceeded(f"the run passed its limit of {self._limits.seconds:g} s (limits.seconds)")
            return result.result()
        finally:
            self._abandoned = True


def release_abandoned_threads() -> None:
    """Lets the process exit despite a hung tool. Python would join every pool's threads, daemons too."""
    pools: Any = concurrent.futures.thread._threads_queues
    for thread in list(pools):
        if thread.daemon:
            pools.pop(thread, None)
