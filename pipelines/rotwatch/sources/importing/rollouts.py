"""Finds, among the files of an import, the Codex rollout that a fork takes its history from."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.fields import as_record
from rotwatch.sources.importing.faults import WRONG_SHAPE
from rotwatch.sources.importing.records import RecordFile


class Rollouts:
    def __init__(self, files: list[Path]) -> None:
        self._files = files

    def named(self, rollout: str) -> Iterator[RecordFile]:
        """Yields the files whose name ends in a rollout's id. Its header has that id too, unless it was reverted."""
        yield from (RecordFile(file) for file in self._files if file.name.partition(".")[0].endswith(rollout))
        yield from map(RecordFile, self._by_header.get(rollout, ()))

    @cached_property
    def _by_header(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for file in self._files:
            # A file that cannot be read is reported when its own turn comes.
            with suppress(*WRONG_SHAPE, OSError, EOFError, zlib.error, RotwatchError):
                header = next(iter(RecordFile(file)), {})
                if header.get("type") == "session_meta":
                    found[str(as_record(header.get("payload")).get("id"))].append(file)
        return found
