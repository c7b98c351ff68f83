"""Lets a named run that was cut off in mid-loop go on, after a slow tool, a restart or a kill."""

import json
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.journal import is_abandoned, read_journal
from rotwatch.trace.schema import UNREADABLE, Row
from rotwatch.trace.store import Store

# After this long, the name is taken for another job's.
_LONGEST_PAUSE_SECONDS = 6 * 3600


class Bookmarks:
    """Keeps a small file in the store for each named run that may go on, which says where that run stands.

    Only a server with the same folder, arm and `--batch` finds it.
    """

    def __init__(self, store: Store, arm: str, batch: str | None) -> None:
        self._store, self._group = store, [arm, batch]
        for file in store.path.glob("bookmarks/*"):
            with suppress(OSError):
                if _is_stale(file):
                    file.unlink()

    def place(self, name: str, run: OpenRun) -> None:
        with suppress(OSError):
            self._file(name).parent.mkdir(exist_ok=True)
            self._file(name).write_text(json.dumps([run.batch, run.id]))

    def remove(self, name: str, run: OpenRun) -> None:
        """Removes a run's bookmark, unless a later run has taken the name already."""
        with suppress(*UNREADABLE):
            if json.loads(self._file(name).read_bytes())[1] == run.id:
                self._file(name).unlink()

    def rows_so_far(self, name: str) -> dict[str, list[Row]] | None:
        """Returns the rows of the run that this name is to continue."""
        with suppress(*UNREADABLE, RotwatchError), self._store.held():
            batch, run_id = json.loads(self._file(name).read_bytes())
            contents = self._store.contents(batch, runs={run_id})
            journal = contents.journals.get(run_id)
            if _is_stale(self._file(name)) or (journal and not is_abandoned(journal)):
                return None
            tables = read_journal(journal) if journal else contents.segments[0].tables()
            return {
                table: [row for row in held.to_pylist() if row["run_id"] == run_id] for table, held in tables.items()
            }
        return None

    def _file(self, name: str) -> Path:
        # A digest, since a name is the user's text and has not been redacted.
        return self._store.path / "bookmarks" / sha256(ascii([*self._group, name]).encode()).hexdigest()[:32]


def _is_stale(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > _LONGEST_PAUSE_SECONDS
