"""`rotwatch.record`: the run that a `with` block holds."""

import os
from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID

from rotwatch.errors import RotwatchError
from rotwatch.sources.recorder import blocks, hook
from rotwatch.sources.recorder.arguments import checked_instruction, checked_score, fact_row
from rotwatch.sources.recorder.exchanges import Exchanges
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row

if TYPE_CHECKING:
    from rotwatch.sources.adapters.langchain.callbacks import Handler, Observer

_STILL_RUNNING = "the agent was still running when the `with` block ended; finish it inside the block"
_INNER_REDACTS = (
    "a block inside it has a `redact` function of its own, so its calls were not copied; give both the same"
)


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
    only_own: bool = False,
) -> "Run":
    """Traces every model call made inside a `with` block as one run.

    `window` is the model's context window in tokens, and `trigger` the share of it at which you expect
    summarisation. `tokenizer` is a Hugging Face name or a tokenizer.json. `redact` is given each piece of
    text before it reaches disk, and returns what to store. Credentials are masked unless `keep_secrets` is true.
    With `clients=False` only LangChain is traced, and not the providers' own clients. `only_own=True` is for
    a process in which some work is not recorded: a call that can't be traced to the block is then ignored.
    """
    if redact is not None and not callable(redact):
        raise RotwatchError("redact must be a function that takes a text and returns the text to store.")
    header: Row = {"arm": arm, "task": task, "batch": batch, "metadata": metadata}
    header |= {"context_window": window, "trigger": trigger}
    return Run(Recording(store, header, tokenizer, Redactor(redact, keep_secrets), clients, only_own, nests=True))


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
        tolerance: float = 0,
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
    """A run that lasts as long as a `with` block. Experiments and preflight use it directly.

    If it `nests`, a block around it is given its calls too.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        header: Row,
        tokenizer: str | os.PathLike[str] | Callable[[str], int] | None = None,
        redactor: Redactor | None = None,
        clients: bool = False,
        only_own: bool = False,
        nests: bool = False,
    ) -> None:
        super().__init__(store, header, tokenizer, redactor)
        self._process, self.only_own, self._nests = os.getpid(), only_own, nests
        self._observer: Observer | None = None
        self._handler: Handler | None = None
        if hook.has_langchain():
            from rotwatch.sources.adapters.langchain import callbacks

            self._observer = callbacks.Observer(self._run)
            self._handler = callbacks.Handler(self._observer, self._guarded)
        is_reported = self._observer.is_calling if self._observer else lambda: False
        self.exchanges = Exchanges(self, is_reported) if clients else None

    @property
    def handler(self) -> "Handler":
        if self._handler is None:
            raise RotwatchError(
                "run.handler is a LangChain callback, and langchain-core or langsmith is not installed. "
                "The openai, anthropic and ollama clients are recorded without it."
            )
        return self._handler

    def is_awaiting(self, langchain_run: UUID) -> bool:
        return self._observer is not None and langchain_run in self._observer.awaited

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
        if "started_at" in self._run.header or self.has_ended:
            raise RotwatchError("a recording holds one run. Call rotwatch.record again for the next.")
        self.open()
        self._context_before = blocks.active.get()
        journal = self._journal.path if self._journal else None
        self._block = blocks.Block(journal, self.exchanges is not None, self._outer_block(), self)
        for library in hook.install(self._block):
            self.mark_incomplete(
                f"this release of {library} can't be followed; upgrade rotwatch, or pass clients=False"
            )
        blocks.open_blocks[self._block] = None
        blocks.active.set(self._block)
        return Run(self)

    def _outer_block(self) -> blocks.Block | None:
        """Returns the block that answers for this one too, and so is given its calls."""
        outer = blocks.innermost()
        if not (self._nests and outer and (outer.journal or outer.recording)):
            return None
        if outer.recording is None:
            # Another process's block. If both write to one store, the gate reads this run beside that one.
            return None if outer.journal and outer.journal.is_relative_to(self._store.path) else outer
        if self.redactor.redact in (None, outer.recording.redactor.redact):
            return outer
        for block in outer.outwards():
            if block.recording:
                block.recording.mark_incomplete(_INNER_REDACTS)
        return None

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        # A generator may end in another context than it began in.
        if blocks.active.get() is self._block:
            blocks.active.set(self._context_before)
        self._block.close()
        if self._process != os.getpid():
            return
        if isinstance(error, SystemExit) and not error.code:
            error = None
        with self._lock:
            if error is None and self._observer and self._observer.is_busy:
                self.mark_incomplete(_STILL_RUNNING)
            if self._journal and self._journal.was_marked():
                self.mark_incomplete(blocks.IN_ANOTHER_PROCESS)
            if gap := self._gap_in_clients_calls():
                self.mark_incomplete(gap)
            status = "finished" if error is None else "failed" if isinstance(error, Exception) else "unfinished"
            self.end(status, error)

    def _gap_in_clients_calls(self) -> str | None:
        """Says why clients' calls are missing, unless they are side calls: beside LangChain's, and not a loop."""
        if self.exchanges is None:
            return None
        gap = blocks.IN_ANOTHER_PROCESS if self._block.take_unseen_client() else self.exchanges.gap
        are_side_calls = self._observer and self._observer.has_seen_a_call and not self.exchanges.holds_a_loop
        return None if are_side_calls else gap

    def _guarded(self, action: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self._process == os.getpid():
            return super()._guarded(action, *args, **kwargs)
        # A forked copy of the run, whose rows would never be committed.
        if self._journal and self._observer and action is type(self._observer).on_chat_model_start:
            self._block.note_unseen_call()
        return None
