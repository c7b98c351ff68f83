"""Has LangChain, the model clients and workers report to whichever recordings they work for.

The first block wraps methods of the HTTP libraries, threads, processes, pools and `Queue` for good. Outside a block
they behave as before.
"""

import threading
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec

from rotwatch.sources.recorder.blocks import Block
from rotwatch.sources.recorder.clients import follow_clients
from rotwatch.sources.recorder.workers import follow_workers

_installing = threading.Lock()


@cache
def has_langchain() -> bool:
    return all(map(find_spec, ("langchain_core", "langsmith")))


def install(block: Block) -> list[str]:
    """Installs what the block needs, once. Returns the HTTP libraries whose requests it should see and can't."""
    nested = list(block.outwards())
    with _installing:
        _once(follow_workers, install)
        if has_langchain():
            from rotwatch.sources.recorder.langchain_hook import follow_langchain

            for depth in range(len(nested)):
                _once(follow_langchain, depth)
        return follow_clients() if any(each.sees_clients for each in nested) else []


@cache
def _once(follow: Callable[..., None], *args: object) -> None:
    follow(*args)
