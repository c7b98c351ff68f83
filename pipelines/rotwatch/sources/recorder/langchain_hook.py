"""Has LangChain attach the handlers of whichever recordings a call is made for."""

from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from rotwatch.sources.recorder import blocks


class _UnseenCallHandler(BaseCallbackHandler):
    """Leaves a mark where a call can't be recorded: in another process, or for a block that is not known."""

    run_inline = True

    def on_chat_model_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        owners = blocks.owners()
        # A handler that was passed by hand, or inherited, comes before this one.
        if owners is None and not any(recording.is_awaiting(run_id) for recording in blocks.recordings()):
            blocks.note_unplaced_call()
        for block in owners or ():
            if not block.recording:
                block.note_unseen_call()

    on_llm_start = on_chat_model_start


class _CurrentHandler:
    """Gives LangChain, as a context variable would, the handler of the block at one depth from the inside."""

    _unseen = _UnseenCallHandler()

    def __init__(self, depth: int) -> None:
        self._depth = depth

    def get(self) -> BaseCallbackHandler | None:
        if (owners := blocks.owners()) is None:
            return self._unseen
        if self._depth >= len(owners):
            return None
        recording = owners[self._depth].recording
        return recording.handler if recording else self._unseen


def follow_langchain(depth: int) -> None:
    register_configure_hook(cast(Any, _CurrentHandler(depth)), inheritable=True)
