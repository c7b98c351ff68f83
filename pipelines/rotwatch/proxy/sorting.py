"""Sorts the calls that pass through the proxy into runs. A call joins, by the first of these that holds:

1. the run that its sender names;
2. the run of a call that it repeats after a failure, or whose reply it carries, quotes or names by its id;
3. a new run. When an earlier one falls idle, `sequels` may find that this is the rest of it.

This only decides what is judged together. Which calls form a conversation is left to the grouper.
"""

import time
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from rotwatch.adapters.wire.exchange import Request
from rotwatch.importing.marks import marks_given, marks_held
from rotwatch.proxy.sequels import sequel_of
from rotwatch.proxy.strands import Exchange, Strand, has_tools
from rotwatch.recorder.open_run import OpenRun
from rotwatch.trace.events import Reply

# Each open run holds a file and its messages. Past these limits, runs end before they have fallen idle.
MAX_OPEN_RUNS = 2000
MAX_CALLS = 10_000
_GIVERS_COMPARED = 200


class Sender(NamedTuple):
    run: str | None
    ends_run: bool
    connection: str
    client: str


class Sorter:
    """Not safe across threads. With `only`, every call joins that run."""

    def __init__(self, new_run: Callable[[str | None], OpenRun], only: Strand | None = None) -> None:
        self._new_run, self._only = new_run, only
        # In the order in which they began.
        self.strands: dict[Strand, None] = {}
        self._named: dict[str, Strand] = {}
        self._givers: dict[str, list[Exchange]] = defaultdict(list)
        # A connection or a client -> when its last call began.
        self._last_calls: dict[str, float] = {}

    def begin(self, sender: Sender, request: Request) -> Exchange:
        strand = self._chosen_by(sender) or self._carried_by(request) or self._new(sender)
        exchange = Exchange(request, strand)
        exchange.follows = self._last_calls.get(sender.connection) or self._last_calls.get(sender.client)
        # A client that opens a connection for each call is known only by its address and name.
        self._last_calls[sender.client] = 0 if sender.connection in self._last_calls else exchange.began
        self._last_calls[sender.connection] = exchange.began
        strand.add(exchange)
        strand.open_calls += 1
        self._note_sender(strand, sender)
        return exchange

    def answer(self, exchange: Exchange, reply: Reply) -> None:
        exchange.answer(reply)
        if reply.message:
            self._index(exchange, [f"id {reply.columns.get('response_id')}"] * ("response_id" in reply.columns))
            self._index(exchange, marks_given(exchange.request.prompt, reply.message))
        if reply.columns.get("status", "answered") != "answered":
            self._index(exchange, [_retry_mark(exchange.request)])

    def release(self, exchange: Exchange) -> None:
        if exchange.reply is None:
            self._index(exchange, [_retry_mark(exchange.request)])
        exchange.strand.open_calls -= 1
        exchange.closed = exchange.strand.last_active = time.monotonic()

    def note_unread(self, sender: Sender, reason: str) -> None:
        strand = self._chosen_by(sender) or self._new(sender)
        strand.run.mark_incomplete(reason)
        self._note_sender(strand, sender)

    def take_ended(self, idle_seconds: float) -> list[Strand]:
        """Gives up the runs that are over, for the caller to commit."""
        ended, since = [], time.monotonic() - idle_seconds
        for strand in sorted(self.strands, key=attrgetter("last_active")):
            while strand in self.strands and self._is_over(strand, since):
                is_final = strand.name or len(strand.exchanges) >= MAX_CALLS
                if sequel := None if is_final else sequel_of(strand, self.strands):
                    del self.strands[sequel]
                    strand.take_over(sequel)
                else:
                    self._forget(strand)
                    ended.append(strand)
        self._last_calls = {sender: began for sender, began in self._last_calls.items() if began > since}
        return ended

    def _is_over(self, strand: Strand, idle_since: float) -> bool:
        is_full = len(self.strands) > MAX_OPEN_RUNS or len(strand.exchanges) >= MAX_CALLS
        return not strand.open_calls and (strand.last_active <= idle_since or strand.is_told_to_end or is_full)

    def _chosen_by(self, sender: Sender) -> Strand | None:
        if self._only or not sender.run:
            return self._only
        return self._named.get(sender.run) or self._named.setdefault(sender.run, self._new(sender))

    def _note_sender(self, strand: Strand, sender: Sender) -> None:
        strand.last_active = time.monotonic()
        if sender.ends_run and strand.name:
            strand.is_told_to_end = True
            del self._named[strand.name]

    def _carried_by(self, request: Request) -> Strand | None:
        carried, quoted = marks_held(request.prompt, has_tools(request))
        previous = f"id {request.columns.get('previous_response_id', '')}"
        if failed := [each for each in self._givers.get(_retry_mark(request), ()) if not _is_followed(each)]:
            return failed[0].strand
        for mark in (previous, *carried, *quoted):
            if givers := self._givers.get(mark, [])[-_GIVERS_COMPARED:]:
                # Many conversations may have had the same reply, and samples of one question the same history too.
                sent = set(request.prompt)
                return min(givers, key=lambda each: (len(set(each.request.prompt) - sent), _is_followed(each))).strand
        return None

    def _new(self, sender: Sender) -> Strand:
        strand = Strand(self._new_run(sender.run), sender.run)
        self.strands[strand] = None
        return strand

    def _index(self, exchange: Exchange, marks: list[str]) -> None:
        if exchange.strand.name is None and self._only is None:
            exchange.strand.marks.update(marks)
            for mark in marks:
                self._givers[mark].append(exchange)

    def _forget(self, strand: Strand) -> None:
        del self.strands[strand]
        if strand.name and self._named.get(strand.name) is strand:
            del self._named[strand.name]
        for mark in strand.marks:
            if others := [giver for giver in self._givers.pop(mark) if giver.strand is not strand]:
                self._givers[mark] = others


def _retry_mark(request: Request) -> str:
    return f"retry {hash(tuple(request.prompt))}"


def _is_followed(exchange: Exchange) -> bool:
    return exchange is not exchange.strand.exchanges[-1]
