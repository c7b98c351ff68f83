"""Knows which of the inbox's traces are lone calls of one loop, so that they can wait for each other.

It keeps only digests, in temporary files. The import itself decides again what is one run.
"""

import sqlite3

from rotwatch.sources.adapters.spans.duplicates import log_of
from rotwatch.sources.adapters.spans.otel import SOURCE
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.sources.importing.duplicate_index import DuplicateIndex
from rotwatch.sources.importing.lone_calls import LoneCalls


def _temporary() -> sqlite3.Connection:
    return sqlite3.connect("", isolation_level=None, check_same_thread=False)


class Loops:
    def __init__(self) -> None:
        self._db, self._other_db = _temporary(), _temporary()
        self._lone, self._lone_logs, self._other_logs = (
            LoneCalls(self._db),
            DuplicateIndex(self._db),
            DuplicateIndex(self._other_db),
        )
        self._db.execute("create index copies_by_trace on copies (trace)")

    def close(self) -> None:
        self._db.close()
        self._other_db.close()

    def add(self, trace: str, calls: list[TraceStep], is_lone: bool) -> None:
        self.forget(trace)
        logs = list(map(log_of, calls))
        if not is_lone:
            self._other_logs.add(trace, logs)
            return
        original = self._lone_logs.original_of(logs, is_lone=True)
        if not (original and self._lone.add_copy(SOURCE, trace, original)):
            self._lone_logs.add(trace, logs)
            self._lone.add(SOURCE, trace, calls[0])

    def forget(self, trace: str) -> None:
        self._lone_logs.forget(trace)
        self._other_logs.forget(trace)
        for table in ("lone", "copies"):
            self._db.execute(f"delete from {table} where trace = ?", (trace,))

    def groups(self) -> list[list[str]]:
        return [run.traces for run in self._lone.runs(lambda source, trace: None)]

    def repeats_larger_traces(self, loop: list[str]) -> bool:
        logs = [log for trace in loop for log in self._lone_logs.logs_of(trace)]
        return self._other_logs.original_of(logs, is_lone=True) is not None
