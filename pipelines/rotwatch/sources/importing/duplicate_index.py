"""Finds the calls that another trace has logged too. It works on disk, since an export may hold any number."""

import json
import sqlite3

from rotwatch.sources.adapters.spans.duplicates import LoggedCall, are_duplicates, share_an_id

# Two logs of one call begin within this time of each other, or within the call's own duration.
_SECONDS_APART = 5
_MOST_CANDIDATES = 100


class DuplicateIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(
            """
            create table logs (trace text, log text);
            create table marks (mark text, start real, log int);
            create table taken (log int, instrumentor text, primary key (log, instrumentor));
            create index by_mark on marks (mark, start);
            create index marks_by_log on marks (log);
            create index logs_by_trace on logs (trace);
            """
        )

    def add(self, trace: str, logs: list[LoggedCall]) -> None:
        for log in logs:
            number = self._db.execute("insert into logs values (?, ?)", (trace, json.dumps(log))).lastrowid
            self._db.executemany("insert into marks values (?, ?, ?)", [(m, log.start, number) for m in _marks(log)])

    def logs_of(self, trace: str) -> list[LoggedCall]:
        return [
            LoggedCall(*json.loads(log))
            for (log,) in self._db.execute("select log from logs where trace = ?", (trace,))
        ]

    def forget(self, trace: str) -> None:
        for table in ("marks", "taken"):
            self._db.execute(f"delete from {table} where log in (select rowid from logs where trace = ?)", (trace,))
        self._db.execute("delete from logs where trace = ?", (trace,))

    def original_of(self, logs: list[LoggedCall], *, is_lone: bool) -> str | None:
        """Returns a trace that holds the first of these calls, if each of them is held by some trace."""
        found: dict[int, tuple[str, str]] = {}
        for log in logs:
            duplicate = next(
                (duplicate for duplicate in self._duplicates(log, is_lone) if duplicate[0] not in found), None
            )
            if duplicate is None:
                return None
            found[duplicate[0]] = duplicate[1], log.instrumentor
        self._db.executemany("insert or ignore into taken values (?, ?)", [(n, by) for n, (_, by) in found.items()])
        return next((trace for trace, _ in found.values()), None)

    def _duplicates(self, log: LoggedCall, is_lone: bool) -> list[tuple[int, str]]:
        query = """select logs.rowid, trace, logs.log from marks join logs on logs.rowid = marks.log
            where mark = ? and start between ? and ?
                and not exists (select 1 from taken where taken.log = marks.log and instrumentor = ?)
            limit ?"""
        reach = log.end - log.start + _SECONDS_APART
        candidates = [
            (number, trace, LoggedCall(*json.loads(other)))
            for mark in _marks(log)
            for number, trace, other in self._db.execute(
                query, (mark, log.start - reach, log.end, log.instrumentor, _MOST_CANDIDATES)
            )
        ]
        candidates.sort(key=lambda found: (not share_an_id(found[2], log), abs(found[2].start - log.start)))
        # Whole traces of one instrumentor are the user's own runs, even if a recorded reply gave them the same ids.
        candidates = [found for found in candidates if is_lone or found[2].instrumentor != log.instrumentor]
        return [(number, trace) for number, trace, other in candidates if are_duplicates(other, log)]


def _marks(log: LoggedCall) -> list[str]:
    """Returns the marks of which duplicates must share one. Across traces, time alone is too little to go by."""
    counts = f"{log.input_tokens} {log.output_tokens}" if log.input_tokens else None
    return [mark for mark in (log.response_id, log.request_id, log.reply, log.question, counts) if mark]
