"""Keeps the traces that are each one model call, as those of a loop with no parent span are, until they are sorted."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rotwatch.sources.adapters.fields import as_text, first
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.sources.adapters.spans.trees import declared_in
from rotwatch.sources.importing.outlines import PromptOutline, marks_given, outline_of, tools_asked_for
from rotwatch.sources.importing.sorting import SortedCall, SortedRun, Sorter

_SESSION_KEYS = ("thread_id", "session_id", "conversation_id")


class JoinedTraces(NamedTuple):
    source: str
    key: str
    traces: list[str]
    is_in_doubt: bool


class LoneCalls:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(
            """
            create table lone (trace text primary key, source text, start real, outline text);
            create table copies (trace text, original text);
            create index by_original on copies (original);
            """
        )

    def add(self, source: str, trace: str, call: TraceStep) -> None:
        asks_for = tools_asked_for(call.reply)
        # A span may lack the schemas of the tools that its reply asks for.
        tools = repr(call.tools) if call.tools or asks_for else None
        sent = outline_of(call.prompt, tools, call.columns.get("previous_response_id"))
        marks = marks_given(call.prompt, call.reply, call.response_id) + [sent.retry_mark] * bool(call.error)
        # Calls that declare another arm, task or window are never in one run.
        group = json.dumps([source, declared_in(call.metadata)])
        outline = json.dumps([sent, as_text(first(call.metadata, *_SESSION_KEYS)), group, marks, asks_for])
        row = (trace, source, call.started_at.timestamp(), outline)
        self._db.execute("insert or ignore into lone values (?, ?, ?, ?)", row)

    def add_copy(self, source: str, trace: str, original: str) -> bool:
        """Takes in a second log of a lone call, which may hold what the first lacks. False if it is no such thing."""
        query = "insert into copies select ?, trace from lone where trace = ? and source = ?"
        return bool(self._db.execute(query, (trace, original, source)).rowcount)

    def runs(self, stored_run: Callable[[str, str], str | None]) -> Iterator[JoinedTraces]:
        """Yields the traces of each run. A trace stays under the key that `stored_run` says it was stored with."""
        runs, places = self._sorted()
        members: dict[tuple[str, str], list[str]] = defaultdict(list)
        in_doubt = set()
        for run in runs:
            key = None
            for source, trace in map(places.__getitem__, run.calls):
                key = stored_run(source, trace) or key or trace
                members[source, key].append(trace)
            if run.is_in_doubt:
                in_doubt.add(key)
        of_original = "select trace from copies where original = ? order by 1"
        for (source, key), traces in members.items():
            copies = [copy for trace in traces for (copy,) in self._db.execute(of_original, (trace,))]
            yield JoinedTraces(source, key, traces + copies, key in in_doubt)

    def _sorted(self) -> tuple[list[SortedRun], dict[SortedCall, tuple[str, str]]]:
        sorter, places = Sorter(), {}
        for trace, source, start, outline in self._db.execute("select * from lone order by start, trace"):
            sent, session, group, marks, asks_for = json.loads(outline)
            call = sorter.place(PromptOutline(*sent), start, session, group)
            sorter.answer(call, marks, asks_for)
            places[call] = source, trace
        for run in dict.fromkeys(call.run for call in places):
            # A run that was taken over no longer owns its first call.
            while run.calls[0].run is run and run.awaits_tools and sorter.take_sequel(run):
                pass
        return list(dict.fromkeys(call.run for call in places)), places
