"""Knows which of the inbox's traces are lone calls of one loop, so that they can wait for each other.

It keeps only digests, in temporary files. The import itself decides again what is one run.
"""

import sqlite3

from rotwatch.adapters.spans.duplicates import log_of
from rotwatch.adapters.spans.otel import SOURCE
from rotwatch.adapters.spans.steps import Step
from rotwatch.importing.lone_calls import LoneCalls
from rotwatch.importing.twins import Twins


def _temporary() -> sqlite3.Connection:
    return sqlite3.connect("", isolation_level=None, check_same_thread=False)


class Loops:
    def __init__(self) -> None:
        self._db, self._other_db = _temporary(), _temporary()
        self._lone, self._lone_logs, self._other_logs = LoneCalls(self._db), Twins(self._db), Twins(self._other_db)
        self._db.executescript(
            """
            create index copies_by_trace on copies (trace);
            create table held_rows (trace text primary key, after int, last int);
            """
        )

    def close(self) -> None:
        self._db.close()
        self._other_db.close()

    def add(self, trace: str, calls: list[Step], is_lone: bool) -> None:
        self.forget(trace)
        logs = list(map(log_of, calls))
        if not is_lone:
            self._other_logs.add(trace, logs)
            return
        original = self._lone_logs.original_of(logs, is_lone=True)
        if not (original and self._lone.add_copy(SOURCE, trace, original)):
            self._lone_logs.add(trace, logs)
            before = self._last_held()
            self._lone.add(SOURCE, trace, calls[0])
            self._db.execute("insert into held_rows values (?, ?, ?)", (trace, before, self._last_held()))

    def forget(self, trace: str) -> None:
        self._lone_logs.forget(trace)
        self._other_logs.forget(trace)
        for rows in self._db.execute("select after, last from held_rows where trace = ?", (trace,)).fetchall():
            self._db.execute("delete from holds where rowid > ? and rowid <= ?", rows)
        for table in ("lone", "gives", "copies", "held_rows"):
            self._db.execute(f"delete from {table} where trace = ?", (trace,))

    def groups(self) -> list[list[str]]:
        # Calls that come later may sort the earlier ones in another way.
        self._db.execute("begin")
        try:
            return [traces for _, _, traces in self._lone.runs(lambda source, trace: None)]
        finally:
            self._db.execute("rollback")

    def repeats_larger_traces(self, loop: list[str]) -> bool:
        logs = [log for trace in loop for log in self._lone_logs.logs_of(trace)]
        return self._other_logs.original_of(logs, is_lone=True) is not None

    def _last_held(self) -> int:
        return int(self._db.execute("select coalesce(max(rowid), 0) from holds").fetchone()[0])
