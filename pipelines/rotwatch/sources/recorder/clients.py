"""Sees the model calls of providers' clients, where they hand a request to an HTTP library.

In httpx and httpx2 the calls are read. The method that is wrapped is the one just above the transport, so a mock
transport is seen too. The public `send` would not do: the openai client reads responses in another way once that is
wrapped. Through http.client, which requests and boto3 use, and through aiohttp, a call only leaves a mark.
"""

import http.client
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from typing import Any

from rotwatch.sources.adapters.wire import endpoints, ollama
from rotwatch.sources.recorder import blocks, exchanges
from rotwatch.sources.recorder.exchanges import Exchange

_WINDOW_SECONDS = 2
# Set while httpx sends, since its transport may be another library.
_is_in_httpx: ContextVar[bool] = ContextVar("rotwatch_in_httpx", default=False)


def follow_clients() -> list[str]:
    """Wraps each library once. Returns those that are laid out otherwise than expected, and so can't be followed."""
    _follow_others()
    return _follow_httpx()


@cache
def _follow_httpx() -> list[str]:
    libraries, missed = set(), []
    for name in ("httpx", "httpx2"):
        with suppress(ModuleNotFoundError):
            libraries.add(import_module(name))
    for library in libraries:
        try:
            _follow_sync(library)
            _follow_async(library)
        except AttributeError:
            missed.append(library.__name__)
    return missed


@cache
def _follow_others() -> None:
    _mark_calls_through(http.client.HTTPConnection, "putrequest", lambda connection, _: connection.port)
    with suppress(ImportError):
        _mark_calls_through(import_module("aiohttp").ClientRequest, "__init__", lambda _, url: url.port)


def _mark_calls_through(owner: type, name: str, port_of: Callable[[Any, Any], int | None]) -> None:
    original = getattr(owner, name)

    @wraps(original)
    def request(self: Any, method: str, url: Any, *args: Any, **kwargs: Any) -> Any:
        is_watched = method.upper() == "POST" and not _is_in_httpx.get() and blocks.are_any_open()
        if is_watched and (endpoints.is_a_providers(str(url)) or _is_ollamas(str(url), port_of(self, url))):
            exchanges.note_unread(str(url))
        return original(self, method, url, *args, **kwargs)

    setattr(owner, name, request)


def _is_ollamas(url: str, port: int | None) -> bool:
    """Whether a request is for Ollama, by its port too, since an app's own service may have the same paths."""
    is_its_port = port == ollama.DEFAULT_PORT or os.environ.get("OLLAMA_HOST", "").rstrip("/").endswith(f":{port}")
    return is_its_port and endpoints.api_at(url) == "ollama"


@contextmanager
def _sending(exchange: Exchange | None) -> Iterator[None]:
    token = _is_in_httpx.set(True)
    try:
        yield
    except BaseException as error:
        if exchange:
            exchange.finish(error)
        raise
    finally:
        _is_in_httpx.reset(token)


class _Body:
    """A response's stream, which tells the exchange of each chunk as the client reads it."""

    def __init__(self, stream: Any, exchange: Exchange, after_closing: Callable[[], Any]) -> None:
        self._inner, self._exchange, self._after_closing = stream, exchange, after_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._inner:
                self._exchange.receive(chunk)
                yield chunk
        except BaseException as error:
            self._exchange.finish(error, is_whole=False)
            raise
        self._exchange.finish()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._inner:
                self._exchange.receive(chunk)
                yield chunk
        except BaseException as error:
            self._exchange.finish(error, is_whole=False)
            raise
        self._exchange.finish()

    def close(self) -> None:
        self._exchange.finish(is_whole=False)
        self._inner.close()
        self._after_closing()

    async def aclose(self) -> None:
        self._exchange.finish(is_whole=False)
        await self._inner.aclose()
        await self._after_closing()


def _follow_sync(library: Any) -> None:
    original, body = library.Client._send_single_request, type("Body", (_Body, library.SyncByteStream), {})

    def ask_for_window(client: Any, request: Any, response: Any, exchange: Exchange) -> None:
        try:
            if question := _window_request(client, request, response, exchange):
                answer = original(client, question)
                answer.read()
                exchange.note_loaded_models(answer.raise_for_status().content)
        except Exception:
            exchange.note_loaded_models(None)

    @wraps(original)
    def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _sending(exchange := _begin(request)):
            response = original(client, request, *args, **kwargs)
        if exchange is None:
            return response
        return _watched(response, exchange, body, lambda: ask_for_window(client, request, response, exchange))

    library.Client._send_single_request = send


def _follow_async(library: Any) -> None:
    original, body = library.AsyncClient._send_single_request, type("Body", (_Body, library.AsyncByteStream), {})

    async def ask_for_window(client: Any, request: Any, response: Any, exchange: Exchange) -> None:
        try:
            if question := _window_request(client, request, response, exchange):
                answer = await original(client, question)
                await answer.aread()
                exchange.note_loaded_models(answer.raise_for_status().content)
        except Exception:
            exchange.note_loaded_models(None)

    @wraps(original)
    async def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        with _sending(exchange := _begin(request)):
            response = await original(client, request, *args, **kwargs)
        if exchange is None:
            return response
        return _watched(response, exchange, body, lambda: ask_for_window(client, request, response, exchange))

    library.AsyncClient._send_single_request = send


def _begin(request: Any) -> Exchange | None:
    if request.method != "POST" or not blocks.are_any_open():
        return None
    path = request.url.path
    is_an_sdks = "x-stainless-lang" in request.headers or "ollama-python" in request.headers.get("user-agent", "")
    # An app's own service may have a path such as /api/chat.
    if not (is_an_sdks and endpoints.api_at(path)) and not endpoints.looks_like_a_call(path, _body_at_hand(request)):
        return None
    if endpoints.api_at(path):
        return exchanges.begin(str(request.url), request.headers, lambda: request.content)
    exchanges.note_unread(str(request.url))
    return None


def _body_at_hand(request: Any) -> bytes:
    """Returns a request's body, or nothing if it is a stream, which only the transport may read."""
    with suppress(RuntimeError):
        return bytes(request.content)
    return b""


def _watched(response: Any, exchange: Exchange, body: type, after_closing: Callable[[], Any]) -> Any:
    try:
        content = response.content
    except RuntimeError:  # Each library's ResponseNotRead.
        exchange.respond(response.status_code, response.headers)
        response.stream = body(response.stream, exchange, after_closing)
    else:
        # A transport may give a response that is already read and decompressed, as a mock does.
        exchange.respond(response.status_code, {"content-type": response.headers.get("content-type", "")})
        exchange.receive(content)
        exchange.finish()
    return response


def _window_request(client: Any, request: Any, response: Any, exchange: Exchange) -> Any:
    """Builds the request for the window, with the client's credentials. A mock expects none, so it gets none."""
    url = exchange.take_window_url()
    if not url or "network_stream" not in response.extensions:
        return None
    headers = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
    return client.build_request("GET", url, headers=headers, timeout=_WINDOW_SECONDS)
