"""A run's rows, appended as they happen, so that a killed run still shows what it did."""

import fcntl
import json
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

from pydantic_core import to_json

from rotwatch.trace.builder import RunRows
from rotwatch.trace.schema import FORMAT, Row, require_known_format


class Journal:
    """The file is locked for as long as its writer lives."""

    def __init__(self, path: Path, header: Row) -> None:
        self.path = path
        self._pending: list[tuple[str, Row]] = []
        self._file = path.open("xb")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            self._write_line({"format": FORMAT, "run": header})
        except OSError:
            self.close()
            path.unlink()
            raise

    def append(self, table: str, values: Row) -> None:
        self._pending.append((table, values))
        # A call's row is the last of its event. Other rows wait for one, which halves the writes.
        if table in ("calls", "runs", "facts"):
            self.flush()

    def flush(self) -> None:
        rows, self._pending = self._pending, []
        if rows and not self._file.closed:
            try:
                self._write_line(rows)
            except OSError:
                # The run is whole in memory and may yet be committed, so only the journal is given up.
                self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _write_line(self, content: object) -> None:
        self._file.write(to_json(content) + b"\n")
        self._file.flush()


def read_header(path: Path) -> Row | None:
    """The run's first row, or None if its writer has not got that far."""
    with path.open("rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        return None
    first = json.loads(line)
    require_known_format(first["format"], path)
    return dict(first["run"])


def read_journal(path: Path) -> RunRows:
    """Replays a journal as an unfinished run. A last line that was cut short is left out."""
    first, *lines = path.read_bytes().split(b"\n")[:-1]
    header = json.loads(first)["run"]
    run = RunRows(header["run_id"])
    for table, values in [("runs", header), *chain.from_iterable(map(json.loads, lines))]:
        # A time is ISO 8601 text, or else microseconds since the epoch, which Arrow takes as they are.
        as_text = [name for name in ("started_at", "ended_at") if isinstance(values.get(name), str)]
        run.amend(table, values | {name: datetime.fromisoformat(values[name]) for name in as_text})
    run.header["status"] = "unfinished"
    return run


def is_abandoned(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
