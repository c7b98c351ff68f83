"""Has LangChain, the model clients and workers report to whichever recording they work for."""

import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from rotwatch.recorder import workers
from rotwatch.recorder.clients import follow_clients

_installing = threading.Lock()


@cache
def has_langchain() -> bool:
    return all(map(find_spec, ("langchain_core", "langsmith")))


def install(*, clients: bool) -> None:
    with _installing:
        _once(workers.follow_workers)
        if clients:
            _once(follow_clients)
        if has_langchain():
            from rotwatch.recorder.langchain_hook import follow_langchain

            _once(follow_langchain)


@cache
def _once(follow: Callable[[], None]) -> None:
    follow()
