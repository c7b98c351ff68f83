"""The calls of one open run."""

import time
from dataclasses import dataclass

from rotwatch.sources.adapters.wire.exchange import Request, begin_call
from rotwatch.sources.importing.sorting import SortedCall
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row


@dataclass(eq=False)
class ProxiedCall:
    request: Request
    proxied: "ProxiedRun"
    sorted_call: SortedCall
    retry_mark: str
    number: int | None = None
    reply: Reply | None = None

    @property
    def columns(self) -> Row:
        """Its row of the `calls` table, as far as the wire gives it."""
        outcome = {"status": "answered", **self.reply.columns} if self.reply else {"status": "unfinished"}
        return {**self.request.columns, **outcome}

    def answer(self, reply: Reply) -> None:
        self.reply = reply
        if self.number:
            self.proxied.run.write(RunBuilder.reply, self.number, reply)


class ProxiedRun:
    def __init__(self, run: OpenRun, name: str | None = None) -> None:
        self.run, self.name = run, name
        self.exchanges: list[ProxiedCall] = []
        self.open_calls = 0
        self.last_active = time.monotonic()
        self.is_told_to_end = False
        # Set as it ends: whether its last reply asked for tools, and why it is known not to have finished.
        self.awaits_tools = False
        self.cut_off: str | None = None
        self._messages: dict[Message, Message] = {}

    def add(self, exchange: ProxiedCall) -> None:
        # Each request brings its own copy of the whole history.
        exchange.request.prompt[:] = [self._messages.setdefault(each, each) for each in exchange.request.prompt]
        exchange.proxied, exchange.number = self, self.run.write(begin_call, exchange.request)
        self.exchanges.append(exchange)
        if exchange.reply:
            exchange.answer(exchange.reply)

    def take_over(self, later: "ProxiedRun") -> None:
        for exchange in later.exchanges:
            self.add(exchange)
        if later.run.incomplete:
            self.run.mark_incomplete(later.run.incomplete)
        later.run.discard()
        self.open_calls, self.last_active = later.open_calls, later.last_active
