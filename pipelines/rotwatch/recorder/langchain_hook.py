"""Has LangChain attach the handler of whichever recording a call is made for."""

from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from rotwatch.recorder import workers


class _InAnotherProcess(BaseCallbackHandler):
    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        if (listener := workers.current()) and not listener.is_here:
            listener.note_unseen_call()

    on_llm_start = on_chat_model_start


class _CurrentHandler:
    """Read by LangChain as a context variable is."""

    _elsewhere = _InAnotherProcess()

    def get(self) -> BaseCallbackHandler | None:
        listener = workers.current()
        return (listener.handler if listener.is_here else self._elsewhere) if listener else None


def follow_langchain() -> None:
    register_configure_hook(cast(Any, _CurrentHandler()), inheritable=True)
