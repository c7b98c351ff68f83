"""Says which open `record` blocks a model call is made for.

A call belongs to the block that its context names, and to the blocks around that. A call with no such context, as in a
generator that threads advance or a worker that reads a queue, belongs to the only open block, or to the one whose reply
it sends back. Otherwise it can't be placed, and every block that it may belong to is incomplete.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import Context, ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from uuid import UUID

from rotwatch.trace.journal import mark_incomplete
from rotwatch.trace.redaction import Redactor

if TYPE_CHECKING:
    from rotwatch.sources.adapters.langchain.callbacks import Handler

IN_ANOTHER_PROCESS = "a model was called in a worker process; open `rotwatch.record` inside the worker instead"
UNPLACED = (
    "a model was called while several blocks were open, and could have been called for any of them; "
    "hand work over with contextvars.copy_context().run, or pass only_own=True if some requests are not recorded"
)


class BlockRecording(Protocol):
    """What the hooks need of the recording that a block stands for."""

    only_own: bool
    redactor: Redactor
    exchanges: Any

    @property
    def handler(self) -> "Handler": ...
    def is_awaiting(self, langchain_run: UUID) -> bool: ...
    def mark_incomplete(self, reason: str, /) -> None: ...


class Block:
    """Stands for an open recording. In any other process it can only mark that recording's journal."""

    def __init__(
        self, journal: Path | None, sees_clients: bool, outer: "Block | None", recording: BlockRecording | None = None
    ) -> None:
        self.journal, self.sees_clients, self.outer = journal, sees_clients, outer
        self._recording, self._process = recording, os.getpid()
        self.is_open = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.journal, self.sees_clients, self.outer)

    @property
    def recording(self) -> BlockRecording | None:
        """The block's recording, or None in another process."""
        return self._recording if self._process == os.getpid() else None

    def close(self) -> None:
        # A context may outlive its block, and should not keep the run in memory.
        self.is_open, self._recording = False, None
        open_blocks.pop(self, None)

    def outwards(self) -> Iterator["Block"]:
        """Yields this block and those around it, as far as they are open."""
        block: Block | None = self
        while block:
            if block.is_open:
                yield block
            block = block.outer

    def note_unseen_call(self) -> None:
        if self.journal:
            mark_incomplete(self.journal, IN_ANOTHER_PROCESS)

    def note_unseen_client(self) -> None:
        """Marks a client's unseen call apart from the journal, since a missing side call leaves the run whole."""
        with suppress(OSError):
            if self.journal and self.journal.exists():
                self.journal.with_suffix(".unseen").touch()

    def take_unseen_client(self) -> bool:
        with suppress(OSError):
            if self.journal:
                self.journal.with_suffix(".unseen").unlink()
                return True
        return False


# Work that is done for no block, such as a scorer's.
_NOBODY = Block(None, sees_clients=False, outer=None)
active: ContextVar[Block | None] = ContextVar("rotwatch_block", default=None)
open_blocks: dict[Block, None] = {}


def unrecorded_context() -> Context:
    context = Context()
    context.run(active.set, _NOBODY)
    return context


def innermost() -> Block | None:
    """Returns the open block that the context names."""
    block = active.get()
    return block and next(block.outwards(), None)


def are_any_open() -> bool:
    """Whether a block is open in this process, or in the one that it works for."""
    return bool(open_blocks or innermost())


def owners(gave_its_last_reply: Callable[[], list[Any]] = list) -> list[Block] | None:
    """Returns the blocks that a call made now belongs to, the innermost first, or None if it can't be placed.

    `gave_its_last_reply` finds the exchanges of the blocks whose reply the call sends back.
    """
    if block := innermost():
        return [] if block is _NOBODY else list(block.outwards())
    if not open_blocks:
        return []
    if givers := gave_its_last_reply():
        held = [block for block in open_blocks.copy() if block.recording and block.recording.exchanges in givers]
        if len(only := _without_outer_ones(held)) == 1:
            return list(only[0].outwards())
    candidates = _without_outer_ones(_taking_strays())
    if len(candidates) == 1:
        return list(candidates[0].outwards())
    return None if candidates else []


def note_unplaced_call(by_a_client: bool = False) -> None:
    for block in _taking_strays():
        if block.recording and (block.sees_clients or not by_a_client):
            block.recording.mark_incomplete(UNPLACED)


def recordings() -> list[BlockRecording]:
    return [recording for block in open_blocks.copy() if (recording := block.recording)]


def _taking_strays() -> list[Block]:
    return [block for block in open_blocks.copy() if block.recording and not block.recording.only_own]


def _without_outer_ones(blocks: list[Block]) -> list[Block]:
    outer = {around for block in blocks if block.outer for around in block.outer.outwards()}
    return [block for block in blocks if block not in outer]
