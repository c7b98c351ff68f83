"""The calls of one open run."""

import logging
import time
from dataclasses import dataclass, field

from rotwatch.adapters.wire.exchange import Request, begin_call
from rotwatch.errors import RotwatchError
from rotwatch.recorder.open_run import OpenRun
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row

_log = logging.getLogger("rotwatch")


@dataclass(eq=False)
class Exchange:
    request: Request
    strand: "Strand"
    number: int | None = None
    reply: Reply | None = None
    # By the monotonic clock. It is open until the client has had the answer, or has gone.
    began: float = field(default_factory=time.monotonic)
    closed: float | None = None
    # When the call before it on its connection began. A time keeps no ended run in memory.
    follows: float | None = None

    @property
    def message(self) -> Message | None:
        return self.reply and self.reply.message

    @property
    def columns(self) -> Row:
        """Its row of the `calls` table, as far as the wire gives it."""
        outcome = {"status": "answered", **self.reply.columns} if self.reply else {"status": "unfinished"}
        return {**self.request.columns, **outcome}

    def answer(self, reply: Reply) -> None:
        self.reply = reply
        if self.number:
            self.strand.run.write(RunBuilder.reply, self.number, reply)


class Strand:
    def __init__(self, run: OpenRun, name: str | None = None) -> None:
        self.run, self.name = run, name
        self.exchanges: list[Exchange] = []
        self.open_calls = 0
        self.last_active = time.monotonic()
        self.is_told_to_end = False
        self.marks: set[str] = set()
        self._messages: dict[Message, Message] = {}
        try:
            run.open()
        except RotwatchError as error:
            _log.error("rotwatch: %s", error)
            run.mark_incomplete("its journal could not be written")

    def add(self, exchange: Exchange) -> None:
        # Each request brings its own copy of the whole history.
        exchange.request.prompt[:] = [self._messages.setdefault(each, each) for each in exchange.request.prompt]
        exchange.strand, exchange.number = self, self.run.write(begin_call, exchange.request)
        self.exchanges.append(exchange)
        if exchange.reply:
            exchange.answer(exchange.reply)

    def take_over(self, later: "Strand") -> None:
        for exchange in later.exchanges:
            self.add(exchange)
        if later.run.incomplete:
            self.run.mark_incomplete(later.run.incomplete)
        later.run.discard()
        self.marks |= later.marks
        self.open_calls, self.last_active = later.open_calls, later.last_active


def has_tools(request: Request) -> bool:
    return any(message.role == "tools" for message in request.prompt[:1])
