"""`rotwatch.record`: the run that a `with` block holds."""

import os
from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from rotwatch.errors import RotwatchError
from rotwatch.recorder import hook, workers
from rotwatch.recorder.arguments import checked_instruction, checked_score, fact_row
from rotwatch.recorder.exchanges import Exchanges
from rotwatch.recorder.open_run import OpenRun
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row

if TYPE_CHECKING:
    from rotwatch.adapters.langchain.callbacks import Handler, Observer

_STILL_RUNNING = "the agent was still running when the `with` block ended; finish it inside the block"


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
    keep_secrets: bool = False,
    clients: bool = True,
) -> "Run":
    """Traces every model call made inside a `with` block as one run.

    `window` is the model's context window in tokens, and `trigger` the share of it at which you expect
    summarisation. `tokenizer` is a Hugging Face name or a tokenizer.json. `redact` is given each piece of
    text before it reaches disk, and returns what to store. Credentials are masked unless `keep_secrets` is true.
    With `clients=False` only LangChain is traced, and not the providers' own clients.
    """
    if redact is not None and not callable(redact):
        raise RotwatchError("redact must be a function that takes a text and returns the text to store.")
    header: Row = {"arm": arm, "task": task, "batch": batch, "metadata": metadata}
    header |= {"context_window": window, "trigger": trigger}
    return Run(Recording(store, header, tokenizer, Redactor(redact, keep_secrets), clients))


class Run:
    """What `record` gives: a context manager, and the run inside it."""

    def __init__(self, recording: "Recording") -> None:
        self._recording = recording
        self.id = recording.id

    @property
    def handler(self) -> "Handler":
        """The LangChain callback, for a worker that the block cannot follow."""
        return self._recording.handler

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


class Recording(OpenRun):
    """A run that lasts as long as a `with` block. Experiments and preflight use it directly."""

    def __init__(
        self,
        store: str | os.PathLike[str],
        header: Row,
        tokenizer: str | os.PathLike[str] | Callable[[str], int] | None = None,
        redactor: Redactor | None = None,
        clients: bool = False,
    ) -> None:
        super().__init__(store, header, tokenizer, redactor)
        self._process = os.getpid()
        self._observer: Observer | None = None
        self._handler: Handler | None = None
        if hook.has_langchain():
            from rotwatch.adapters.langchain import callbacks

            self._observer = callbacks.Observer(self._run)
            self._handler = callbacks.Handler(self._observer, self._guarded)
        is_reported = self._observer.is_calling if self._observer else lambda: False
        self._exchanges = Exchanges(self, is_reported) if clients else None

    @property
    def handler(self) -> "Handler":
        if self._handler is None:
            raise RotwatchError(
                "run.handler is a LangChain callback, and langchain-core or langsmith is not installed. "
                "The openai, anthropic and ollama clients are recorded without it."
            )
        return self._handler

    def add_fact(self, fact: Row) -> None:
        self._guarded(self._run.add, "facts", **fact)

    def add_instruction(self, text: str) -> None:
        self._guarded(self._run.add, "instructions", instruction=text)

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
        journal = self.open()
        hook.install(clients=self._exchanges is not None)
        self._listener = workers.Listener(journal.path, self._exchanges is not None, self._process)
        self._listener.handler, self._listener.exchanges = self._handler, self._exchanges
        self._outer_listener = workers.active.get()
        workers.open_listeners.add(self._listener)
        workers.active.set(self._listener)
        return Run(self)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        workers.active.set(self._outer_listener)
        workers.open_listeners.discard(self._listener)
        self._listener.is_open = False
        if self._process != os.getpid():
            return
        if isinstance(error, SystemExit) and not error.code:
            error = None
        with self._lock:
            if error is None and self._observer and self._observer.is_busy:
                self.mark_incomplete(_STILL_RUNNING)
            if self._journal and self._journal.was_marked():
                self.mark_incomplete(workers.IN_ANOTHER_PROCESS)
            if gap := self._gap_in_clients_calls():
                self.mark_incomplete(gap)
            status = "finished" if error is None else "failed" if isinstance(error, Exception) else "unfinished"
            self.end(status, error)

    def _gap_in_clients_calls(self) -> str | None:
        """Beside LangChain's calls, a client's are side calls unless they are a loop, and the run is whole without."""
        if self._exchanges is None:
            return None
        gap = workers.IN_ANOTHER_PROCESS if self._listener.take_unseen_client() else self._exchanges.gap
        are_side_calls = self._observer and self._observer.has_seen_a_call and not self._exchanges.holds_a_loop
        return None if are_side_calls else gap

    def _guarded(self, action: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._process == os.getpid():
            return super()._guarded(action, *args, **kwargs)
        # A forked copy of the run, whose rows would never be committed.
        if self._journal and self._observer and action is type(self._observer).on_chat_model_start:
            self._listener.note_unseen_call()
        return None
