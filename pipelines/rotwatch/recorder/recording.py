"""`rotwatch.record`: the life of one recorded run."""

import logging
import os
import platform
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from types import TracebackType
from typing import Any, Self

from rotwatch.adapters.langchain.callbacks import Handler, Observer
from rotwatch.errors import RotwatchError
from rotwatch.recorder import hook, workers
from rotwatch.recorder.arguments import checked_header, checked_instruction, checked_score, fact_row
from rotwatch.recorder.tokenizer import token_counter
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.journal import Journal
from rotwatch.trace.schema import Row
from rotwatch.trace.store import Store, default_batch
from rotwatch.wording import describe

_log = logging.getLogger("rotwatch")
_LIBRARIES = ("rotwatch", "deepagents", "langchain", "langchain-core", "langchain-ollama", "langgraph", "langsmith")


def record(
    store: str | os.PathLike[str],
    *,
    arm: str = "default",
    task: str | None = None,
    window: int | None = None,
    trigger: float | None = None,
    batch: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    redact: Callable[[str], str] | None = None,
) -> "Run":
    """Traces every LangChain call made inside a `with` block as one run.

    `window` is the model's context window in tokens, and `trigger` the share of it at which you expect
    summarisation. `tokenizer` is a Hugging Face name or a tokenizer.json. `redact` is given each piece of
    text before it reaches disk, and returns what to store.
    """
    header: Row = {"arm": arm, "task": task, "batch": batch, "metadata": metadata}
    header |= {"context_window": window, "trigger": trigger}
    return Run(Recording(store, header, tokenizer=tokenizer, redact=redact))


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions


class Run:
    """What `record` gives: a context manager, and the run inside it."""

    def __init__(self, recording: "Recording") -> None:
        self._recording = recording
        self.id = recording.id
        self.handler = recording.handler

    def need(
        self,
        entity: str,
        value: float | str,
        *,
        qualifiers: Iterable[str] = (),
        aliases: Iterable[str] = (),
        unit: str | None = None,
        tolerance: float = 0.01,
    ) -> None:
        """Declares a fact that the task needs, so that every summary is held to it."""
        self._require_open("need")
        self._recording.add_fact(fact_row(entity, value, qualifiers, aliases, unit, tolerance))

    def instruction(self, text: str) -> None:
        """Declares something that the agent was told and that must hold for the whole run."""
        self._require_open("instruction")
        self._recording.add_instruction(checked_instruction(text))

    def score(self, correct: bool | None = None, answer: object = None) -> None:
        """Says whether the agent's answer was right, and what it was."""
        self._require_open("score")
        self._recording.update(correct=checked_score(correct))
        self._recording.update(answer=None if answer is None else str(answer))

    def __enter__(self) -> Self:
        self._recording.__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._recording.__exit__(kind, error, trace)

    def _require_open(self, method: str) -> None:
        if self._recording.has_ended:
            raise RotwatchError(f"run.{method} was called after the run was saved. Call it inside the `with` block.")


class Recording:
    """One run, from its journal to its commit. Experiments and preflight use it directly."""

    def __init__(
        self,
        store: str | os.PathLike[str],
        header: Row,
        tokenizer: str | os.PathLike[str] | Callable[[str], int] | None = None,
        redact: Callable[[str], str] | None = None,
    ) -> None:
        if redact is not None and not callable(redact):
            raise RotwatchError("redact must be a function that takes a text and returns the text to store.")
        header = checked_header(header)
        count_tokens = None
        if callable(tokenizer):
            count_tokens, header["tokenizer"] = tokenizer, header.get("tokenizer", "built in")
        elif tokenizer is not None:
            count_tokens, header["tokenizer"] = token_counter(os.fspath(tokenizer)), os.fspath(tokenizer)
        header["batch"] = header.get("batch") or default_batch()
        # Held back until a fault in `redact` can be caught like any other.
        self._free_text = {column: header.pop(column, None) for column in ("task", "metadata")}
        self._store = Store(store)
        self._run = RunBuilder(header | {"versions": library_versions()}, count_tokens=count_tokens, redact=redact)
        self._lock = threading.RLock()
        self._journal: Journal | None = None
        self._observer = Observer(self._run)
        self._process = os.getpid()
        self.has_ended = False
        self.id = self._run.run_id
        self.handler = Handler(self._observer, self._guarded)
        # Set if the finished run could not be committed.
        self.write_error: RotwatchError | None = None

    def add_fact(self, fact: Row) -> None:
        self._guarded(self._add_fact, fact)

    def add_instruction(self, text: str) -> None:
        self._guarded(self._run.add, "instructions", instruction=text)

    def update(self, **columns: Any) -> None:
        self._guarded(self._run.put, "runs", **columns)

    def disown_model(self, model: str) -> None:
        """If another model than this one was called, drops the name and the token counts that were meant for it."""
        with self._lock:
            if any(call.get("model") != model for call in self._run.rows["calls"].values()):
                self.update(model=None, tokenizer=None)
                for message in self._run.rows["messages"].values():
                    message["tokens"] = None

    def __enter__(self) -> Run:
        if self._journal or self.has_ended:
            raise RotwatchError("a recording holds one run. Call rotwatch.record again for the next.")
        self.update(started_at=datetime.now(UTC))
        self.update(**self._free_text)
        self._journal = self._store.open_journal(self._run.header)
        self._run.on_row = self._journal.append
        # These may have been declared before the block.
        for table in ("facts", "instructions"):
            for row in self._run.rows[table].values():
                self._journal.append(table, row)
        hook.install()
        self._listener, self._outer_listener = workers.Listener(self._journal.path, self.handler), workers.active.get()
        workers.open_listeners.add(self._listener)
        workers.active.set(self._listener)
        return Run(self)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        workers.active.set(self._outer_listener)
        workers.open_listeners.discard(self._listener)
        self._listener.is_open = False
        if self._process != os.getpid():
            return
        with self._lock:
            self._guarded(self._note_end, error)
            self.has_ended = True
            self._commit()

    def _add_fact(self, fact: Row) -> None:
        is_secret = self._run.redacts(fact["value"])
        self._run.add("facts", **fact | {"number": None if is_secret else fact["number"]})

    def _note_end(self, error: BaseException | None) -> None:
        if isinstance(error, SystemExit) and not error.code:
            error = None
        if error is None and self._observer.is_busy:
            self._mark_incomplete("the agent was still running when the `with` block ended; finish it inside the block")
        if self._journal and self._journal.was_marked():
            self._mark_incomplete(workers.IN_ANOTHER_PROCESS)
        status = "finished" if error is None else "failed" if isinstance(error, Exception) else "unfinished"
        self._run.put("runs", status=status, ended_at=datetime.now(UTC))
        if error is not None:
            self._run.put("runs", error=describe(error))

    def _commit(self) -> None:
        assert self._journal is not None
        try:
            self._store.commit(self._run.tables())
            self._journal.path.unlink(missing_ok=True)
        except Exception as error:
            self.write_error = RotwatchError(f"run {self.id} could not be saved and will show as unfinished: {error}")
            _log.error("rotwatch: %s", self.write_error)
        self._journal.close()

    def _guarded(self, action: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        """Runs one action at a time while the run is open, and turns a fault into a mark on the run."""
        if self._process != os.getpid():
            # A forked copy of the run, whose rows would never be committed.
            if self._journal and action is Observer.on_chat_model_start:
                self._listener.note_unseen_call()
            return
        with self._lock:
            if self.has_ended:
                return
            try:
                action(*args, **kwargs)
            except Exception as error:
                # The error's own words could quote text that was to be redacted.
                self._mark_incomplete(f"the recorder or its `redact` function raised {type(error).__name__}")
                _log.debug("rotwatch: a fault in the recorder", exc_info=True)

    def _mark_incomplete(self, reason: str) -> None:
        if "incomplete" not in self._run.header:
            self._run.put("runs", incomplete=reason)
            _log.warning("rotwatch: run %s is incomplete: %s", self.id, reason)
