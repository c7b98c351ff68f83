"""One run, from its journal to its commit, whatever feeds it."""

import logging
import os
import platform
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from rotwatch import distributions
from rotwatch.errors import RotwatchError
from rotwatch.sources.recorder.arguments import checked_header
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.journal import Journal
from rotwatch.trace.opening import store_at
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row
from rotwatch.trace.store import DiskFullError, default_batch
from rotwatch.wording import describe

_log = logging.getLogger("rotwatch")
_LIBRARIES = ("deepagents", "langchain", "langchain-core", "langchain-ollama", "langgraph", "langsmith")


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    if own := distributions.installed():
        versions["rotwatch"] = next(iter(own.values()))
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


class OpenRun:
    """Safe across threads. Once it is open, no fault of its own reaches the caller."""

    def __init__(
        self,
        store: str | os.PathLike[str],
        header: Row,
        tokenizer: str | os.PathLike[str] | Callable[[str], int] | None = None,
        redactor: Redactor | None = None,
    ) -> None:
        header = checked_header(header)
        count_tokens = None
        if callable(tokenizer):
            count_tokens, header["tokenizer"] = tokenizer, header.get("tokenizer", "built in")
        elif tokenizer is not None:
            count_tokens, header["tokenizer"] = token_counter(os.fspath(tokenizer)), os.fspath(tokenizer)
        header["batch"] = header.get("batch") or default_batch()
        # Held back until a fault in `redact` can be caught like any other.
        self._free_text = {column: header.pop(column, None) for column in ("task", "metadata")}
        self._instructions: list[str] = header.pop("instructions", [])
        self._store = store_at(store)
        header["versions"] = library_versions()
        self.redactor = redactor or Redactor()
        self._run = RunBuilder(header, count_tokens=count_tokens, redactor=self.redactor)
        self._lock = threading.RLock()
        self._journal: Journal | None = None
        self.has_ended = False
        self.id = self._run.run_id
        self.batch: str = header["batch"]
        # Set if the finished run could not be committed.
        self.write_error: RotwatchError | None = None

    def open(self, continuing: dict[str, list[Row]] | None = None, must_succeed: bool = False) -> None:
        """Begins the journal. `continuing` are the rows of a run that this one goes on from, and replaces.

        If the disk is full, or with `must_succeed` if anything is amiss, the run is held in memory and the store is
        told that it lacks it.
        """
        self.update(started_at=datetime.now(UTC))
        self.update(**self._free_text)
        if continuing:
            self._run.resume(continuing)
            self.batch = self._run.header["batch"]
        self._guarded(self._run.declare_if_given, self._instructions)
        try:
            self._journal = self._store.open_journal(self._run.header)
        except RotwatchError as error:
            if not (must_succeed or isinstance(error, DiskFullError)):
                raise
            _log.error("rotwatch: %s", error)
            self._store.note_unsaved(self.batch, self.id)
            return
        self._run.on_row = self._journal.append
        # These may have been declared before, or taken over.
        for table, rows in self._run.rows.items():
            for row in rows.values() if table != "runs" else ():
                self._journal.append(table, row)

    def update(self, **columns: Any) -> None:
        self._guarded(self._run.put, "runs", **columns)

    def write(self, action: Callable[..., Any], /, *args: Any) -> Any:
        """Gives the run's builder and `args` to `action`. None if that raised, or the run has ended."""
        return self._guarded(action, self._run, *args)

    def mark_incomplete(self, reason: str) -> None:
        with self._lock:
            if not self.has_ended and "incomplete" not in self._run.header:
                self._run.put("runs", incomplete=reason)
                _log.warning("rotwatch: run %s is incomplete: %s", self.id, reason)

    def end(self, status: str, error: BaseException | str | None = None) -> None:
        with self._lock:
            self._guarded(self._note_end, status, error)
            self.has_ended = True
            self._commit()

    def discard(self) -> None:
        """For a run whose calls another run has taken over."""
        self.has_ended = True
        with suppress(OSError):
            self._remove_placeholder()
        if self._journal:
            self._journal.close()

    @property
    def incomplete(self) -> str | None:
        return self._run.header.get("incomplete")

    def _note_end(self, status: str, error: BaseException | str | None) -> None:
        self._run.put("runs", status=status, ended_at=datetime.now(UTC))
        if error is not None:
            self._run.put("runs", error=error if isinstance(error, str) else describe(error))

    def _commit(self) -> None:
        try:
            self.redactor.mask_earlier(self._run.every_row())
            self._store.commit(self._run.tables())
            self._remove_placeholder()
        except Exception as error:
            if not self._journal:
                self._store.note_unsaved(self.batch, self.id)
            self.write_error = RotwatchError(f"run {self.id} could not be saved, so its batch can't pass: {error}")
            _log.error("rotwatch: %s", self.write_error)
        if self._journal:
            self._journal.close()

    def _remove_placeholder(self) -> None:
        """Removes what stands for the run in the store until it is committed."""
        (self._journal.path if self._journal else self._store.unsaved_mark(self.batch, self.id)).unlink(missing_ok=True)

    def _guarded(self, action: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Runs one action at a time while the run is open, and turns a fault into a mark on the run."""
        with self._lock:
            if self.has_ended:
                return None
            try:
                return action(*args, **kwargs)
            except Exception as error:
                # The error's own words could quote text that was to be redacted.
                self.mark_incomplete(f"the recorder or its `redact` function raised {type(error).__name__}")
                _log.debug("rotwatch: a fault in the recorder", exc_info=True)
                return None
