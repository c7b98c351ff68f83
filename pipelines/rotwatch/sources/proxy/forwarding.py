"""Passes each request to the upstream and its answer back, unchanged, and shows model calls to a tap."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from rotwatch.sources.adapters.wire.endpoints import api_at
from rotwatch.sources.adapters.wire.exchange import MAX_BODY_BYTES
from rotwatch.sources.proxy.addresses import ANTHROPIC, outbound_proxy
from rotwatch.sources.proxy.tap import Tap, TappedCall

_OF_ONE_HOP = {"connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"}
_OF_ONE_HOP |= {"transfer-encoding", "upgrade", "host", "expect"}
# Anthropic's own clients add /v1 to a base address, and Vercel's expects it there.
_BELOW_V1 = ("/messages", "/files", "/models", "/skills")
_ADDED_BY_THE_CLIENT = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_ADDED_BY_THE_SERVER = ("Content-Type", "Date", "Server")
_HEADER_LIMITS: dict[str, Any] = {"max_line_size": 131_072, "max_field_size": 131_072}
# Many servers close a connection after five idle seconds, which would fail a request that was just being sent on it.
_KEEP_ALIVE_SECONDS = 4
_SECONDS_TO_FINISH = 20
# Without these, no client can take an answer for whole. They wait for the journal.
_BYTES_HELD_BACK = 8


class _Relayed(web.StreamResponse):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        super().__init__(status=answer.status, reason=answer.reason, headers=_end_to_end(answer.headers))
        self.never_sent = [name for name in _ADDED_BY_THE_SERVER if name not in answer.headers]


class Forwarder:
    def __init__(self, upstream: URL, session: aiohttp.ClientSession, tap: Tap) -> None:
        self._upstream, self._session, self._tap = upstream, session, tap
        self._proxy = outbound_proxy(upstream)

    async def forward(self, request: web.Request) -> web.StreamResponse:
        url, headers = self._target(request), _end_to_end(request.headers)
        if self._upstream.user or self._upstream.password:
            login = f"{self._upstream.user or ''}:{self._upstream.password or ''}"
            headers.setdefault("Authorization", f"Basic {b64encode(login.encode()).decode()}")
        call = None
        try:
            if request.headers.get("Upgrade", "").lower() == "websocket":
                return await self._bridge(request, url, headers)
            body: Any = request.content if request.body_exists else None
            if request.method == "POST" and (api_at(url.path) or "json" in request.content_type):
                opening = await read_up_to_the_limit(request.content)
                call = self._tap.begin(request, url, opening, lambda asked: self._ask(asked, headers))
                body = opening if len(opening) <= MAX_BODY_BYTES else _rest_after(opening, request.content)
            options: dict[str, Any] = {"headers": headers, "allow_redirects": False, "proxy": self._proxy}
            async with self._session.request(request.method, url, data=body, **options) as answer:
                return await _relay(request, answer, call)
        except aiohttp.WSServerHandshakeError as refusal:
            return web.Response(status=refusal.status if refusal.status >= 400 else 502)
        except (aiohttp.ClientError, OSError) as error:
            reason = f"rotwatch could not reach {self._upstream.origin()} ({type(error).__name__})"
            if call:
                await call.fail(f"the upstream could not be reached ({type(error).__name__})")
            return web.json_response({"error": {"type": "upstream_unreachable", "message": reason}}, status=502)
        finally:
            if call:
                call.close()

    def _target(self, request: web.Request) -> URL:
        """Returns a request's upstream URL. The upstream's own path comes first, unless the client's repeats it."""
        path = request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs
        base = self._upstream.raw_path.rstrip("/")
        if self._upstream == ANTHROPIC and path.startswith(_BELOW_V1):
            base = "/v1"
        target = f"{self._upstream.origin()}{'' if path.startswith(f'{base}/') else base}{path}"
        if query := self._upstream.raw_query_string:
            target += ("&" if "?" in target else "?") + query
        return URL(target, encoded=True)

    async def _ask(self, url: str, like: Mapping[str, str]) -> bytes:
        headers = {"Authorization": like["Authorization"]} if "Authorization" in like else {}
        async with self._session.get(url, headers=headers, allow_redirects=False, proxy=self._proxy) as answer:
            return await read_up_to_the_limit(answer.content)

    async def _bridge(self, request: web.Request, url: URL, headers: CIMultiDict[str]) -> web.StreamResponse:
        protocols = [name.strip() for name in headers.get("Sec-WebSocket-Protocol", "").split(",") if name.strip()]
        own = [(name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket-")]
        options: dict[str, Any] = {"headers": own, "protocols": protocols, "proxy": self._proxy}
        async with self._session.ws_connect(url, max_msg_size=0, **options) as far:
            near = web.WebSocketResponse(protocols=[far.protocol] if far.protocol else [], max_msg_size=0)
            self._tap.mark_incomplete(
                request, "it used a WebSocket, which is passed on unread; have the client use HTTP"
            )
            await near.prepare(request)
            await asyncio.gather(_pump(near, far), _pump(far, near))
        return near


async def _relay(request: web.Request, answer: aiohttp.ClientResponse, call: TappedCall | None) -> web.StreamResponse:
    response = _Relayed(answer)
    if call:
        call.answered(answer.status, answer.headers)
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            if call and call.ends_with(chunk):
                await response.write(chunk[:-_BYTES_HELD_BACK])
                await call.finish()
                chunk = chunk[-_BYTES_HELD_BACK:]
            await response.write(chunk)
        if call:
            await call.finish()
        await response.write_eof()
    except (aiohttp.ClientError, OSError):
        # One side broke off. A tidy end would pass half an answer off as a whole one.
        if request.transport:
            request.transport.close()
    return response


async def _pump(source: Any, target: Any) -> None:
    with suppress(aiohttp.ClientError, OSError):
        async for frame in source:
            if frame.type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                await (target.send_str if isinstance(frame.data, str) else target.send_bytes)(frame.data)
    is_abnormal = source.close_code in (None, 0, aiohttp.WSCloseCode.ABNORMAL_CLOSURE)
    await target.close(code=aiohttp.WSCloseCode.GOING_AWAY if is_abnormal else source.close_code)


async def read_up_to_the_limit(stream: aiohttp.StreamReader) -> bytes:
    """Reads a stream up to one byte past the limit, which shows that there was more."""
    try:
        return await stream.readexactly(MAX_BODY_BYTES + 1)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


async def _rest_after(opening: bytes, stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    yield opening
    async for chunk in stream.iter_any():
        yield chunk


def _end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    dropped = _OF_ONE_HOP | {name.strip().lower() for name in headers.get("Connection", "").split(",")}
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if name.lower() not in dropped and not name.lower().startswith("x-rotwatch-")
    )


async def _drop_added_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name in response.never_sent if isinstance(response, _Relayed) else ():
        response.headers.popall(name, None)


@asynccontextmanager
async def listening(
    host: str, port: int, upstream: URL | None, tap: Tap, own_routes: list[web.RouteDef] | None = None
) -> AsyncIterator[int]:
    """Runs the proxy, and yields its port. On leaving, calls in progress have some time to finish."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
        # How long to wait is the agent's choice: when it hangs up, so does this.
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=_ADDED_BY_THE_CLIENT,
        auto_decompress=False,
        **_HEADER_LIMITS,
    ) as session:
        app = web.Application()
        app.on_response_prepare.append(_drop_added_headers)
        app.add_routes(own_routes or [])
        if upstream:
            app.router.add_route("*", "/{path:.*}", Forwarder(upstream, session, tap).forward)
        # An access log would hold the keys that some providers take in the address.
        options: dict[str, Any] = {"access_log": None, "handler_cancellation": True, "auto_decompress": False}
        runner = web.AppRunner(app, shutdown_timeout=_SECONDS_TO_FINISH, **options, **_HEADER_LIMITS)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()
