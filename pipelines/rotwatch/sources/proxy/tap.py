"""Records the calls that pass through the proxy, on a thread of its own, so that no stream waits for that."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from rotwatch.sources.adapters.wire import endpoints, ollama
from rotwatch.sources.adapters.wire.exchange import (
    MAX_BODY_BYTES,
    ends_stream,
    failed_reply,
    read_reply,
    read_request,
)
from rotwatch.sources.proxy.open_runs import OpenRuns, Sender
from rotwatch.sources.proxy.proxied_runs import ProxiedCall
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Reply

_log = logging.getLogger("rotwatch")
# The end of an answer waits this long for the journal, and no longer: a stalled disk must not stall the agent.
_PATIENCE_SECONDS = 2
# By default, every stream would wait 5 ms for the interpreter each time that the tap's thread has it.
_THREAD_TURN_SECONDS = 0.0002


class Tap:
    def __init__(self, runs: OpenRuns) -> None:
        self.runs = runs
        self._thread = ThreadPoolExecutor(1, "rotwatch-tap")
        sys.setswitchinterval(_THREAD_TURN_SECONDS)

    def submit(self, work: Callable[..., Any], *args: Any) -> Future[Any]:
        """Runs work on the tap's thread, which is the only way in which the runs may be used."""
        return self._thread.submit(work, *args)

    def begin(
        self, request: web.Request, url: URL, body: bytes, ask: Callable[[str], Awaitable[bytes]]
    ) -> "TappedCall | None":
        """Takes a POST. One by no known API only leaves a mark, if it looks like a model call."""
        if endpoints.api_at(url.path):
            return TappedCall(self, _sender(request), str(url), request.headers, body, ask)
        self.submit(self._note_unread, _sender(request), url.path, body)
        return None

    def mark_incomplete(self, request: web.Request, reason: str) -> None:
        sender = _sender(request)
        self.submit(lambda: self.runs.run_of(sender, reason).mark_incomplete(reason))

    def _note_unread(self, sender: Sender, path: str, body: bytes) -> None:
        if endpoints.looks_like_a_call(path, body):
            name = endpoints.unread_endpoint(path)
            self.runs.run_of(sender, str(name)).write(RunBuilder.note_unread, name)


def _sender(request: web.Request) -> Sender:
    peer = request.transport and request.transport.get_extra_info("peername")
    return Sender(
        run=request.headers.get("x-rotwatch-run") or None,
        ends_run="x-rotwatch-end" in request.headers,
        connection=str(peer),
        client=f"{request.remote} {request.headers.get('User-Agent')}",
    )


class TappedCall:
    """A call in progress. Its answer is journalled before the client has the end of it, so a kill loses none."""

    def __init__(
        self,
        tap: Tap,
        sender: Sender,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        ask: Callable[[str], Awaitable[bytes]],
    ) -> None:
        self._tap, self._url, self._ask = tap, url, ask
        self._exchange: ProxiedCall | None = None
        self._status: int | None = None
        self._headers: Mapping[str, str] = {}
        self._body = bytearray()
        self._is_recorded = False
        self._api = endpoints.api_at(URL(url).path) or ""
        tap.submit(self._read_request, sender, headers, body)

    def answered(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._headers = status, headers

    def ends_with(self, chunk: bytes) -> bool:
        """Takes the next part of the answer, and says whether that was its last."""
        if self._is_recorded or len(self._body) > MAX_BODY_BYTES:
            return False
        self._body += chunk
        return str(len(self._body)) == self._headers.get("Content-Length") or ends_stream(self._api, self._body)

    async def finish(self) -> None:
        if self._is_recorded:
            return
        self._is_recorded = True
        with suppress(TimeoutError, aiohttp.ClientError, OSError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                if model := await self._done(self._read_reply):
                    loaded = await self._ask(ollama.ps_url(self._url))
                    await self._done(self._read_window, loaded, model)

    async def fail(self, reason: str) -> None:
        self._is_recorded = True
        with suppress(TimeoutError):
            await asyncio.wait_for(self._done(self._keep, failed_reply(reason)), _PATIENCE_SECONDS)

    def close(self) -> None:
        """Keeps what came of an answer that either side broke off."""
        if self._body and not self._is_recorded:
            self._tap.submit(self._read_reply)
        self._tap.submit(self._release)

    def _done(self, work: Callable[..., Any], *args: Any) -> Awaitable[Any]:
        return asyncio.shield(asyncio.wrap_future(self._tap.submit(work, *args)))

    def _read_request(self, sender: Sender, headers: Mapping[str, str], body: bytes) -> None:
        try:
            if request := read_request(self._url, headers, body):
                self._exchange = self._tap.runs.begin(sender, request)
        except Exception as error:
            reason = _unreadable("request", len(body), error)
            self._tap.runs.run_of(sender, reason).mark_incomplete(reason)

    def _read_reply(self) -> str | None:
        """Gives the model's name if an Ollama answered, which can then be asked for its window."""
        if self._exchange is None or self._status is None:
            return None
        try:
            reply = read_reply(self._exchange.request, self._status, self._headers, bytes(self._body))
            self._keep(reply)
        except Exception as error:
            self._exchange.proxied.run.mark_incomplete(_unreadable("reply", len(self._body), error))
            return None
        columns = self._exchange.columns
        return columns.get("model") if reply.message and columns.get("provider") == "ollama" else None

    def _read_window(self, loaded: bytes, model: str) -> None:
        with suppress(ValueError):
            if (window := ollama.loaded_window(loaded, model)) and self._exchange and (reply := self._exchange.reply):
                # Another caller may have had the model loaded again since, with a larger window.
                window = min(window, self._exchange.request.columns.get("model_window") or window)
                self._exchange.answer(reply._replace(columns={**reply.columns, "model_window": window}))

    def _keep(self, reply: Reply) -> None:
        if self._exchange:
            self._tap.runs.answer(self._exchange, reply)

    def _release(self) -> None:
        if self._exchange:
            self._tap.runs.release(self._exchange)


def _unreadable(part: str, size: int, error: Exception) -> str:
    """Words a failure to read, without the error's own words, which could quote text that was to be redacted."""
    _log.debug("rotwatch: a %s could not be read", part, exc_info=error)
    if size > MAX_BODY_BYTES:
        return f"a {part} was over the limit of {MAX_BODY_BYTES // 1_000_000} MB, and was passed on unread"
    return f"a {part} could not be read ({type(error).__name__}), and was passed on unread"
