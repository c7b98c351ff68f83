"""How a batch is named in a store's paths."""

import base64
import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

_STAMP = re.compile(r"([a-z0-9_-]+)\.(\d{17})\.([\w-]*)", re.ASCII)
# What is left of the 255 characters that a file's name can have.
_LONGEST_ENCODED_NAME = 140


def folder_name(batch: str) -> str:
    """Returns a batch's name, made safe for any file system and still distinct."""
    safe = re.sub(r"[^a-z0-9_-]", "_", batch.lower())[:80]
    return batch if safe == batch else f"{safe}-{hashlib.sha256(batch.encode()).hexdigest()[:8]}"


class Stamp(NamedTuple):
    """An empty file in `batches/` whose name says when a batch was written to, so that one listing dates them all."""

    folder: str
    written_at: float
    # None if it is too long for a file's name.
    batch: str | None


def stamp_name(batch: str, written_at: float) -> str:
    """Returns a stamp's file name. Those of one batch sort by time."""
    encoded = base64.urlsafe_b64encode(batch.encode()).decode().rstrip("=")
    name = encoded if len(encoded) <= _LONGEST_ENCODED_NAME else ""
    return f"{folder_name(batch)}.{max(round(written_at * 1e6), 0):017}.{name}"


def latest_stamps(names: Iterable[str]) -> dict[str, Stamp]:
    """Returns the latest stamp of each batch's folder."""
    matches = filter(None, map(_STAMP.fullmatch, sorted(names)))
    return {match[1]: Stamp(match[1], int(match[2]) / 1e6, _decoded(match[3], match[1])) for match in matches}


def outdated_stamps(names: Iterable[str]) -> list[str]:
    """Returns all but the latest of one batch's stamps."""
    return sorted(filter(_STAMP.fullmatch, names))[:-1]


def _decoded(encoded: str, folder: str) -> str | None:
    try:
        batch = base64.urlsafe_b64decode(encoded + "==").decode()
    except ValueError:
        return None
    return batch if folder_name(batch) == folder else None
