"""Has LangChain attach the handler of whichever recording a call is made for."""

import threading
from functools import cache
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from rotwatch.recorder import workers

_installing = threading.Lock()


class _InAnotherProcess(BaseCallbackHandler):
    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        if (listener := workers.current()) and listener.handler is None:
            listener.note_unseen_call()

    on_llm_start = on_chat_model_start


class _CurrentHandler:
    """Read by LangChain as a context variable is."""

    _elsewhere = _InAnotherProcess()

    def get(self) -> BaseCallbackHandler | None:
        listener = workers.current()
        return (listener.handler or self._elsewhere) if listener else None


def install() -> None:
    with _installing:
        _install_once()


@cache
def _install_once() -> None:
    register_configure_hook(cast(Any, _CurrentHandler()), inheritable=True)
    workers.follow_workers()
