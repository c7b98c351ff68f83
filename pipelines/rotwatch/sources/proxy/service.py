"""`rotwatch serve`: the proxy and the OTLP receiver, and the rounds that commit and judge runs as they end."""

import asyncio
import json
import logging
import resource
import signal
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiohttp import web
from yarl import URL

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.wire.bodies import MAX_BODY_BYTES, decompressed
from rotwatch.sources.importing.inbox import Signal, SpanInbox
from rotwatch.sources.proxy.forwarding import listening, read_up_to_the_limit
from rotwatch.sources.proxy.metrics import Metrics
from rotwatch.sources.proxy.open_runs import MAX_OPEN_RUNS, OpenRuns
from rotwatch.sources.proxy.outcomes import lines_of
from rotwatch.sources.proxy.proxied_runs import ProxiedRun
from rotwatch.sources.proxy.resuming import Bookmarks
from rotwatch.sources.proxy.tap import Tap
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.location import Location
from rotwatch.trace.opening import store_at
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.schema import Row
from rotwatch.trace.store import todays_batch

_log = logging.getLogger("rotwatch")
_ROUND_SECONDS = 0.5
_RESEND_SECONDS = 60
_OTLP_PATHS = r"/{path:(?:.*/)?(?:v1\w*/(?:traces|logs|metrics|profiles)/?|opentelemetry\.proto\..*)}"
_SIGNALS_READ: dict[str, Signal] = {"traces": "traces", "logs": "logs"}


class Service:
    def __init__(
        self,
        store: Location,
        header: Row,
        tokenizer: str | None,
        new_redactor: Callable[[], Redactor],
        idle_seconds: float,
        log: Callable[[str], None],
    ) -> None:
        def new_run(name: str | None) -> OpenRun:
            labels = {"batch": header["batch"] or todays_batch(), "task": name or header["task"]}
            return OpenRun(store, header | labels, tokenizer, new_redactor())

        # A bad option or store is refused now, and not at the first call.
        new_run(None)
        self._store, self._idle_seconds, self._log = store_at(store), idle_seconds, log
        self._store.require_writable()
        supplied = {column: header[column] for column in ("batch", "arm", "context_window", "trigger")}
        supplied["instructions"] = header.get("instructions")
        self._inbox = SpanInbox(self._store, supplied, new_redactor())
        self._inbox_thread = ThreadPoolExecutor(1, "rotwatch-inbox")
        self._bookmarks = Bookmarks(self._store, header["arm"], header["batch"])

        def open_run(name: str | None) -> OpenRun:
            run = new_run(name)
            run.open(continuing=self._bookmarks.rows_so_far(name) if name else None, must_succeed=True)
            if name:
                self._bookmarks.place(name, run)
            return run

        self._tap = Tap(OpenRuns(open_run))
        self._metrics = Metrics(lambda: len(self._tap.runs.proxied_runs))
        self._unjudged: dict[str, list[str]] = defaultdict(list)

    async def run(self, host: str, port: int, upstream: URL | None) -> None:
        _allow_open_files()
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        # Telemetry must never be forwarded to a model's provider, so all of OTLP's paths end here.
        routes = [web.get("/metrics", self._metrics.serve), web.route("*", _OTLP_PATHS, self._receive_telemetry)]
        async with listening(host, port, upstream, self._tap, routes) as port:
            own = URL.build(scheme="http", host=host, port=port)
            if upstream and upstream.port == port and upstream.host in (host, "localhost", "127.0.0.1"):
                raise RotwatchError("--upstream is this server's own address. Name the provider's.")
            forwarding = f", and forwarding to {upstream.origin()}" if upstream else ""
            self._log(f"Listening on {own}{forwarding}. Runs go to {self._store.location}.")
            rounds = asyncio.gather(
                _repeat(self._commit, stop), _repeat(self._judge, stop), _repeat(self._send, stop, _RESEND_SECONDS)
            )
            await stop.wait()
        await self._commit(idle_seconds=0)
        await rounds
        await self._judge()

    async def _receive_telemetry(self, request: web.Request) -> web.Response:
        """Keeps spans and log events, and accepts and drops the rest."""
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        kind = _SIGNALS_READ.get(request.path.rstrip("/").rpartition("/")[2])
        body = await read_up_to_the_limit(request.content)
        if len(body) > MAX_BODY_BYTES:
            return web.Response(status=413, text=f"The limit is {MAX_BODY_BYTES:,} bytes. Export smaller batches.")

        def receive() -> None:
            if kind:
                self._inbox.receive(decompressed(request.headers, body), request.content_type, kind)

        try:
            await asyncio.shield(asyncio.wrap_future(self._inbox_thread.submit(receive)))
        except (ValueError, OSError) as error:
            # An exporter tries again after a 503, and not after a 400.
            status = 503 if isinstance(error, RotwatchError | OSError) else 400
            _log.warning("rotwatch: spans from %s were refused: %s", request.remote, error)
            return web.Response(status=status, text=str(error))
        return web.Response(body=b"{}" if "json" in request.content_type else b"", content_type=request.content_type)

    async def _commit(self, idle_seconds: float | None = None) -> None:
        idle_seconds = self._idle_seconds if idle_seconds is None else idle_seconds
        ended: list[ProxiedRun] = await asyncio.wrap_future(self._tap.submit(self._take_ended, idle_seconds))
        for proxied in ended:
            await asyncio.to_thread(self._end, proxied)
            if proxied.run.write_error:
                self._metrics.unjudged.inc()
            else:
                self._unjudged[proxied.run.batch].append(proxied.run.id)
        try:
            settled = await asyncio.wrap_future(self._inbox_thread.submit(self._inbox.settle, idle_seconds))
        except (RotwatchError, OSError) as error:
            _log.error("rotwatch: spans wait in the inbox: %s", error)
            return
        for batch, runs in settled.items():
            self._unjudged[batch] += runs

    def _take_ended(self, idle_seconds: float) -> list[ProxiedRun]:
        """Takes the ended runs. A named one that may go on is committed on this thread, so its next call finds it."""
        ended = self._tap.runs.take_ended(idle_seconds)
        for proxied in ended:
            if proxied.name and proxied.awaits_tools:
                self._end(proxied)
                self._bookmarks.place(proxied.name, proxied.run)
            elif proxied.name:
                self._bookmarks.remove(proxied.name, proxied.run)
        return ended

    def _end(self, proxied: ProxiedRun) -> None:
        if not proxied.run.has_ended:
            proxied.run.end("unfinished" if proxied.cut_off else "finished", proxied.cut_off)

    async def _send(self) -> None:
        """Sends what a bucket did not take, which would otherwise wait for the next run to end."""
        self._store.send(wait=False)

    async def _judge(self) -> None:
        runs, self._unjudged = self._unjudged, defaultdict(list)
        if not any(runs.values()):
            return
        # In a session of its own, so that Ctrl-C lets it finish.
        judge = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "rotwatch.sources.proxy.outcomes", self._store.location),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        output, _ = await judge.communicate(json.dumps(runs).encode())
        if judge.returncode:
            self._metrics.unjudged.inc(sum(map(len, runs.values())))
            _log.error("rotwatch: runs were saved but could not be judged. `rotwatch check` will try again.")
            return
        outcomes = json.loads(output)
        for outcome in outcomes:
            self._metrics.count(outcome)
        await asyncio.to_thread(lambda: [self._log(line) for outcome in outcomes for line in lines_of(outcome)])


async def _repeat(work: Callable[[], Awaitable[None]], stop: asyncio.Event, seconds: float = _ROUND_SECONDS) -> None:
    while not stop.is_set():
        try:
            await work()
        except Exception:
            _log.exception("rotwatch: a round of the server failed, and the next will try again")
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), seconds)


def _allow_open_files() -> None:
    """Raises the limit on open files: at the usual 1,024, journals would leave no room for connections."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * MAX_OPEN_RUNS if most == resource.RLIM_INFINITY else min(most, 4 * MAX_OPEN_RUNS)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
