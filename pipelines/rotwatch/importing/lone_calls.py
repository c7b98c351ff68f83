"""Gathers the traces that are each one model call, as those of a loop with no parent span are, into runs.

This only decides what is judged together, and generously. Which calls form a conversation is left to the grouper.
A call joins the run of one earlier call, by the first of these that holds:

1. An earlier import put it in a run.
2. It has that call's session id.
3. Its prompt holds that call's reply, as a message or inside one.
4. That call asked for tools, and this one came next, or is a summariser's that came before the next.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rotwatch.adapters.fields import as_text, first
from rotwatch.adapters.spans.duplicates import digest
from rotwatch.adapters.spans.steps import Step
from rotwatch.adapters.spans.trees import declared_in
from rotwatch.importing.marks import marks_given, marks_held

_SESSION_KEYS = ("thread_id", "session_id", "conversation_id")
_LONGEST_WAIT_SECONDS = 1800
# Calls that all end in a request for a tool, as in extraction, would otherwise make one run of a whole export.
_MOST_JOINED_BY_TIME = 200
_RECENT = 50


class _Call(NamedTuple):
    trace: str
    source: str
    start: float
    session: str | None
    # The arm, task and window that it declares. Calls that declare others are never in one run.
    declared: str
    # Its tools, or None if it is offered none and asks for none.
    tools: str | None
    # The marks of the earlier replies that its prompt holds, the surest first.
    holds: list[str]


class LoneCalls:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(
            """
            create table lone (
                trace text primary key, source text, start real, finish real, session text, declared text, tools text,
                holds text, awaits int, run text, is_followed int default 0
            );
            create table gives (mark text, finish real, trace text);
            create table holds (mark text, start real);
            create table copies (trace text, original text);
            create index by_run on lone (run);
            create index by_session on lone (session, start);
            create index by_finish on lone (awaits, finish);
            create index gives_by_mark on gives (mark, finish);
            create index gives_by_trace on gives (trace);
            create index holds_by_mark on holds (mark, start);
            create index by_original on copies (original);
            """
        )

    def add(self, source: str, trace: str, call: Step) -> None:
        start, finish = call.started_at.timestamp(), (call.ended_at or call.started_at).timestamp()
        awaits = bool(call.reply and call.reply.tool_calls)
        tools = digest(repr(call.tools)) if call.tools or awaits else None
        session, declared = as_text(first(call.metadata, *_SESSION_KEYS)), json.dumps(declared_in(call.metadata))
        carried, quoted = marks_held(call.prompt, has_tools=tools is not None)
        holds = carried + quoted
        row = (trace, source, start, finish, session, declared, tools, json.dumps(holds), awaits)
        self._db.execute("insert or ignore into lone values (?, ?, ?, ?, ?, ?, ?, ?, ?, null, 0)", row)
        gives = marks_given(call.prompt, call.reply)
        self._db.executemany("insert into gives values (?, ?, ?)", [(mark, finish, trace) for mark in gives])
        # A summariser is shown replies too, but is no sign that their agent went on.
        self._db.executemany("insert into holds values (?, ?)", [(mark, start) for mark in carried if tools])

    def add_copy(self, source: str, trace: str, original: str) -> bool:
        """Takes in a second log of a lone call, which may hold what the first lacks. False if it is no such thing."""
        query = "insert into copies select ?, trace from lone where trace = ? and source = ?"
        return bool(self._db.execute(query, (trace, original, source)).rowcount)

    def runs(self, stored_run: Callable[[str, str], str | None]) -> Iterator[tuple[str, str, list[str]]]:
        """The source, key and traces of each run. `stored_run` gives the key that a trace is stored under."""
        listing = "select trace, source, start, session, declared, tools, holds from lone order by start, trace"
        self._db.execute(f"create table in_order as {listing}")
        for *fields, holds in self._db.execute("select * from in_order order by rowid"):
            call = _Call._make([*fields, json.loads(holds)])
            earlier = self._of_session(call) or self._carried_by(call) or self._waiting_before(call)
            run = stored_run(call.source, call.trace) or (earlier[1] if earlier else call.trace)
            self._db.execute("update lone set run = ? where trace = ?", (run, call.trace))
            if earlier and call.tools:
                self._db.execute("update lone set is_followed = 1 where trace = ?", (earlier[0],))
        members = "select trace from lone where run = ? and source = ? order by start, trace"
        for source, run in self._db.execute("select source, run from lone group by 1, 2 order by min(start), 2"):
            traces = [trace for (trace,) in self._db.execute(members, (run, source))]
            copies = "select trace from copies where original = ? order by 1"
            yield source, run, traces + [copy for trace in traces for (copy,) in self._db.execute(copies, (trace,))]

    def _earlier(self, call: _Call, clauses: str, **values: object) -> list[tuple[str, str]]:
        """The trace and the run of the calls that this one could join."""
        fits = """run is not null and source = :source and declared = :declared
            and (session is null or :session is null or session = :session)"""
        query = f"select lone.trace, run {clauses.format(fits=fits)} limit {_RECENT}"
        return self._db.execute(query, call._asdict() | {"holds": None} | values).fetchall()

    def _of_session(self, call: _Call) -> tuple[str, str] | None:
        clauses = "from lone where session = :session and start <= :start and {fits} order by start desc"
        return next(iter(self._earlier(call, clauses)), None)

    def _carried_by(self, call: _Call) -> tuple[str, str] | None:
        clauses = """from gives cross join lone using (trace) where mark = :mark and gives.finish <= :start and {fits}
            order by gives.finish desc"""
        for mark in call.holds:
            if found := self._earlier(call, clauses, mark=mark):
                # Samples of one question may have given the same reply.
                return min(found, key=lambda each: self._is_followed(each[0]))
        return None

    def _waiting_before(self, call: _Call) -> tuple[str, str] | None:
        clauses = """from lone where awaits = 1 and finish between :start - :wait and :start and not is_followed
            and {fits} order by finish desc"""
        waiting = self._earlier(call, clauses, wait=_LONGEST_WAIT_SECONDS)
        if call.tools:
            waiting = [each for each in waiting if not self._is_carried_after(each[0], call.start)]
            waiting.sort(key=lambda each: self._value("tools", each[0]) != call.tools)
        size = "select count(*) from lone where run = ?"
        roomy = (each for each in waiting if self._db.execute(size, (each[1],)).fetchone()[0] < _MOST_JOINED_BY_TIME)
        return next(roomy, None)

    def _is_carried_after(self, trace: str, start: float) -> bool:
        query = "select 1 from gives cross join holds using (mark) where trace = ? and start > ? and gives.rowid = ?"
        [(surest,)] = self._db.execute("select min(rowid) from gives where trace = ?", (trace,))
        return self._db.execute(query, (trace, start, surest)).fetchone() is not None

    def _is_followed(self, trace: str) -> bool:
        return bool(self._value("is_followed", trace))

    def _value(self, column: str, trace: str) -> object:
        return self._db.execute(f"select {column} from lone where trace = ?", (trace,)).fetchone()[0]
