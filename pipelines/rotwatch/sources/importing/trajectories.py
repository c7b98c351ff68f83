"""Makes one run of an ATIF trajectory and the files that it names. It opens only files of the import."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from rotwatch.sources.adapters.fields import Record
from rotwatch.sources.adapters.transcripts import atif
from rotwatch.sources.importing.faults import WRONG_SHAPE
from rotwatch.sources.importing.records import RecordFile
from rotwatch.trace.builder import RunBuilder


class Trajectories:
    def __init__(self, files: list[Path]) -> None:
        self._files = {file.resolve() for file in files}

    def runs(self, path: Path, records: Iterable[Record]) -> Iterator[RunBuilder]:
        path = path.resolve()
        if path not in self._reached:
            for trajectory in records:
                yield atif.read(trajectory, partial(self._named, path))

    def _named(self, by: Path, name: str) -> Record | None:
        path = self._path(by, name)
        return _trajectory_in(path) if path else None

    def _path(self, by: Path, name: str) -> Path | None:
        """Finds the imported file that a trajectory names, perhaps by its path on the machine where the agent ran."""
        places = ((by.parent / given).resolve() for given in (name, Path(name).name))
        return next((place for place in places if place in self._files and place != by), None)

    @cached_property
    def _reached(self) -> set[Path]:
        """Returns the files that are read as part of another. Those that name each other in a circle are not."""
        names: dict[Path, list[str]] = {}
        for file in self._files:
            with suppress(*WRONG_SHAPE):
                if trajectory := _trajectory_in(file):
                    names[file] = list(atif.files_named(trajectory))
        named = {self._path(file, name) for file in names for name in names[file]}
        reached: set[Path] = set()
        for root in names.keys() - named:
            pending, seen = list(names[root]), set[Path]()
            while pending:
                if (path := self._path(root, pending.pop())) and path not in seen and path in names:
                    seen.add(path)
                    pending += names[path]
            reached |= seen
        return reached


def _trajectory_in(path: Path) -> Record | None:
    # A file that cannot be read is reported when its own turn comes.
    with suppress(*WRONG_SHAPE, OSError, EOFError, zlib.error):
        record = next(iter(RecordFile(path)), {})
        return record if atif.recognises(record) else None
    return None
