"""The runs that the proxy is recording: gives each call to the one that the sorter chooses, and ends them."""

import time
from collections.abc import Callable
from typing import NamedTuple

from rotwatch.sources.adapters.wire.exchange import Request
from rotwatch.sources.importing.outlines import marks_given, outline_of, tools_asked_for
from rotwatch.sources.importing.sorting import IN_DOUBT, SortedRun, Sorter
from rotwatch.sources.proxy.proxied_runs import ProxiedCall, ProxiedRun
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.events import Reply

# Each open run holds a file and its messages. Past these limits, runs end before they have fallen idle.
MAX_OPEN_RUNS = 2000
MAX_CALLS = 10_000
_AT_A_LIMIT = "the server ended it at a limit on open runs or calls, while it awaited tools"
_ONLY = "only"


class Sender(NamedTuple):
    run: str | None
    ends_run: bool
    connection: str
    client: str


class OpenRuns:
    """The runs being recorded, for one thread. `new_run` opens one by name. With `is_one_run`, all calls join one."""

    def __init__(self, new_run: Callable[[str | None], OpenRun], is_one_run: bool = False) -> None:
        self._new_run, self._only = new_run, _ONLY if is_one_run else None
        self._sorter = Sorter()
        self.proxied_runs: dict[SortedRun, ProxiedRun] = {}
        # A connection or a client -> when its last call began.
        self._last_calls: dict[str, float] = {}

    def begin(self, sender: Sender, request: Request) -> ProxiedCall:
        began = time.monotonic()
        follows = self._last_calls.get(sender.connection) or self._last_calls.get(sender.client)
        # A client that opens a connection for each call is known only by its address and name.
        self._last_calls[sender.client] = 0 if sender.connection in self._last_calls else began
        self._last_calls[sender.connection] = began
        tools = next((message.text for message in request.prompt[:1] if message.role == "tools"), None)
        sent = outline_of(request.prompt, tools, request.columns.get("previous_response_id"))
        call = self._sorter.place(sent, began, self._only or sender.run, follows=follows)
        proxied = self._proxied_run_of(call.run, sender)
        proxied.add(exchange := ProxiedCall(request, proxied, call, sent.retry_mark))
        proxied.open_calls += 1
        return exchange

    def answer(self, exchange: ProxiedCall, reply: Reply) -> None:
        exchange.answer(reply)
        marks = [] if reply.columns.get("status", "answered") == "answered" else [exchange.retry_mark]
        if reply.message:
            marks += marks_given(exchange.request.prompt, reply.message, reply.columns.get("response_id"))
        self._sorter.answer(exchange.sorted_call, marks, tools_asked_for(reply.message))

    def release(self, exchange: ProxiedCall) -> None:
        if exchange.reply is None:
            self._sorter.answer(exchange.sorted_call, [exchange.retry_mark])
        exchange.proxied.open_calls -= 1
        exchange.proxied.last_active = time.monotonic()

    def run_of(self, sender: Sender, about: str) -> OpenRun:
        """Returns the run for a request that can't be read. With no name, all those `about` one thing share a run."""
        return self._proxied_run_of(self._sorter.named(self._only or sender.run or about), sender).run

    def take_ended(self, idle_seconds: float) -> list[ProxiedRun]:
        """Gives up the runs that are over, for the caller to commit."""
        ended, since = [], time.monotonic() - idle_seconds
        for run, proxied in sorted(self.proxied_runs.items(), key=lambda pair: pair[1].last_active):
            while run in self.proxied_runs and not proxied.open_calls:
                is_over = proxied.last_active <= since or proxied.is_told_to_end
                if not (is_over or len(self.proxied_runs) > MAX_OPEN_RUNS or len(run.calls) >= MAX_CALLS):
                    break
                if sequel := None if len(run.calls) >= MAX_CALLS else self._sorter.take_sequel(run):
                    proxied.take_over(self.proxied_runs.pop(sequel))
                    continue
                proxied.awaits_tools = run.awaits_tools and not proxied.is_told_to_end and len(run.calls) < MAX_CALLS
                proxied.cut_off = (
                    IN_DOUBT if run.is_in_doubt else _AT_A_LIMIT if run.awaits_tools and not is_over else None
                )
                self._sorter.forget(run)
                ended.append(self.proxied_runs.pop(run))
        self._last_calls = {sender: began for sender, began in self._last_calls.items() if began > since}
        return ended

    def _proxied_run_of(self, run: SortedRun, sender: Sender) -> ProxiedRun:
        if run not in self.proxied_runs:
            self.proxied_runs[run] = ProxiedRun(self._new_run(sender.run), sender.run)
        proxied = self.proxied_runs[run]
        proxied.last_active = time.monotonic()
        if sender.ends_run and sender.run and not self._only:
            proxied.is_told_to_end = True
            self._sorter.release_name(run)
        return proxied
