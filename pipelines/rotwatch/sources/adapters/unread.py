"""Names what may bear on a prompt and is not read. Each name keeps a run from passing until a policy accepts it."""

import re
from collections.abc import Iterable
from typing import Literal

_UNSAFE = re.compile(r"[^\w./-]+", re.ASCII)
_MOST_NAMES = 20


def named(kind: Literal["block", "endpoint", "field", "line", "span"], names: Iterable[object]) -> str | None:
    """Gives the value of an `unread` column: names such as `field:clear_at`, with spaces between."""
    return joined(*(f"{kind}:{_UNSAFE.sub('-', str(name))[:60]}" for name in names))


def joined(*values: str | None) -> str | None:
    return " ".join(sorted({name for value in values if value for name in value.split()})[:_MOST_NAMES]) or None
