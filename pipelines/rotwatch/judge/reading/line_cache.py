"""Remembers what was read of short texts, which recur, and holds on to no long one."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

_Cached = TypeVar("_Cached")
_MOST_LINES = 2000
_LONGEST_LINE = 500


def cached_for_lines(read: Callable[[str], _Cached]) -> Callable[[str], _Cached]:
    """Caches `read` for short texts. Callers share what it returns, so none may change it."""
    cached = lru_cache(maxsize=_MOST_LINES)(read)
    return wraps(read)(lambda text: cached(text) if len(text) <= _LONGEST_LINE else read(text))
