"""Keeps a fault in one file or trace from the others, and words it."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from rotwatch.errors import RotwatchError
from rotwatch.sources.importing.importer import Importer
from rotwatch.wording import in_brief

WRONG_SHAPE = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, RecursionError)
DAMAGED = "a line of its file could not be read; fix or export the file again"


@contextmanager
def noting_faults(importer: Importer, place: str) -> Iterator[None]:
    """Notes a fault in one file or trace, and goes on. A fault in the store itself still stops the import."""
    try:
        yield
    except RotwatchError:
        raise
    except WRONG_SHAPE as error:
        importer.tally.problems.append(f"{place} was left out: {cause_of(error)}")


def cause_of(error: Exception) -> str:
    if isinstance(error, RotwatchError):
        return str(error)
    if isinstance(error, OSError | EOFError | zlib.error):
        return f"it cannot be read ({getattr(error, 'strerror', None) or error})."
    words = in_brief(error, 200)
    cause = (
        words if type(error) is ValueError else f"a field is not as its format has it ({type(error).__name__}: {words})"
    )
    return f"{cause}. Export it again."
