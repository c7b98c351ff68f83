"""A run's rows, appended as they happen, so that a killed run still shows what it did."""

import fcntl
import json
import os
import re
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path

from rotwatch.trace import format_1
from rotwatch.trace.message import to_json
from rotwatch.trace.rows import RunRows, to_tables
from rotwatch.trace.schema import FORMAT, KEYS, Row, Tables, require_known_format

# In a text of the trace the quotes would be escaped, so this finds only the journal's own columns.
_TIME = re.compile(rb'"(?:started|ended)_at":(\d+|"[^"]+")')
_TAIL_BYTES = 65_536


class Journal:
    """Appends a run's rows to a file, which is locked for as long as its writer lives."""

    def __init__(self, path: Path, header: Row) -> None:
        self.path = path
        self._bytes_written = 0
        self._pending: list[tuple[str, Row]] = []
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666), "ab")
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
        if table in ("calls", "runs", "facts", "instructions"):
            self.flush()

    def flush(self) -> None:
        rows, self._pending = self._pending, []
        if rows and not self._file.closed:
            try:
                self._write_line(rows)
            except OSError:
                # The run is whole in memory and may yet be committed, so only the journal is given up.
                self.close()

    def was_marked(self) -> bool:
        """Whether another process has called `mark_incomplete` on it."""
        return not self._file.closed and os.fstat(self._file.fileno()).st_size > self._bytes_written

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()

    def _write_line(self, content: object) -> None:
        self._bytes_written += self._file.write(to_json(content).encode() + b"\n")
        self._file.flush()


def mark_incomplete(path: Path, reason: str) -> None:
    """Marks a run as incomplete from a process other than its writer. Does nothing once the run is committed."""
    with suppress(OSError), os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND), "ab") as file:
        file.write(to_json([("runs", {"incomplete": reason})]).encode() + b"\n")


def read_header(path: Path) -> Row | None:
    """Returns the run's first row, or None if its writer has not got that far."""
    with path.open("rb") as file:
        line = file.readline()
    if not line.endswith(b"\n"):
        return None
    first = json.loads(line)
    require_known_format(first["format"], path)
    return dict(first["run"])


def last_written(path: Path, header: Row) -> float:
    """Returns when a journal was last written to, by its own rows, since copying a file renews its time."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - _TAIL_BYTES, 0))
        whole_lines = file.read().rpartition(b"\n")[0]
    times = [time for time in (header.get("started_at"), *map(json.loads, _TIME.findall(whole_lines))) if time]
    seconds = (datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time / 1e6 for time in times)
    return min(max(seconds, default=status.st_mtime), status.st_mtime)


def read_journal(path: Path) -> Tables:
    """Replays a journal as an unfinished run. A last line that was cut short is left out."""
    first, *lines = map(json.loads, path.read_bytes().split(b"\n")[:-1])
    run = RunRows(first["run"]["run_id"], format_1.KEYS if first["format"] == 1 else KEYS)
    for table, values in [("runs", first["run"]), *chain.from_iterable(lines)]:
        # A time is ISO 8601 text, or else microseconds since the epoch, which Arrow takes as they are.
        as_text = [name for name in ("started_at", "ended_at") if isinstance(values.get(name), str)]
        run.amend(table, values | {name: datetime.fromisoformat(values[name]) for name in as_text})
    run.header["status"] = "unfinished"
    return to_tables(format_1.upgraded(run.listed())) if first["format"] == 1 else run.tables()


def is_abandoned(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            # Shared, since NFS gives an exclusive lock only on a file that is open for writing.
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
