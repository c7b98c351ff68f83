"""Sends in the background, so that a slow or absent bucket holds up no agent."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable
from functools import cache

from rotwatch.errors import RotwatchError
from rotwatch.trace.bucket.client import Bucket

PATIENCE_SECONDS = 5.0
# While the bucket is failing. Enough to see that it is back.
_SHORT_PATIENCE_SECONDS = 0.5
_log = logging.getLogger("rotwatch")


class BackgroundSender:
    def __init__(self, outbox: str) -> None:
        self._outbox = outbox
        self._is_failing = False
        self._lock = threading.Lock()
        self._senders = 0
        # Whether something was left for a sender that is already at work.
        self._has_more = False
        self.has_looked_for_killed_runs = False

    def start(self, bucket: Bucket, send: Callable[[], None], wait: bool = True) -> None:
        """Starts `send` in a thread and waits a little, or in an event loop not at all. The process outlasts it."""
        try:
            # Now, since the caller may have changed the AWS settings by the time that the thread runs.
            bucket.connect()
        except RotwatchError as error:
            self._note_failure(error)
            return
        with self._lock:
            if self._is_failing and self._senders:
                self._has_more = True
                return
            self._senders += 1
        thread = threading.Thread(target=self._attempt, args=[send], name="rotwatch-send", daemon=False)
        try:
            thread.start()
        except RuntimeError:
            # Python is shutting down.
            self._attempt(send)
            return
        if wait and not _in_an_event_loop():
            thread.join(_SHORT_PATIENCE_SECONDS if self._is_failing else PATIENCE_SECONDS)
            self._is_failing |= thread.is_alive()

    def _attempt(self, send: Callable[[], None]) -> None:
        try:
            has_more = True
            while has_more:
                send()
                with self._lock:
                    has_more, self._has_more, self._is_failing = self._has_more, False, False
                    self._senders -= not has_more
        except Exception as error:
            with self._lock:
                self._senders -= 1
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        self._is_failing = True
        _log.warning("rotwatch: %s %s", error, kept_in(self._outbox))


def kept_in(outbox: object) -> str:
    return (
        f"What was not sent is kept in {outbox}. The next recording or command with this store on this machine "
        "sends it, as `rotwatch pack` does."
    )


@cache
def sender_of(outbox: str) -> BackgroundSender:
    return BackgroundSender(outbox)


os.register_at_fork(after_in_child=sender_of.cache_clear)


def _in_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
