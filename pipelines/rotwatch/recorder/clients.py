"""Sees the model calls of the openai, anthropic and ollama clients, where they hand a request to httpx or httpx2.

The method that is wrapped is the one just above the transport, so a mock transport is seen too. The public `send`
would not do: the openai client reads responses in another way once that is wrapped.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Any

from rotwatch.adapters.wire.exchange import is_model_call
from rotwatch.recorder import workers
from rotwatch.recorder.exchanges import Exchange

_WINDOW_SECONDS = 2


def follow_clients() -> None:
    libraries = set()
    for name in ("httpx", "httpx2"):
        with suppress(ModuleNotFoundError):
            libraries.add(import_module(name))
    for library in libraries:
        # A release that is laid out otherwise must not stop the agent. The gate names a run with no calls.
        with suppress(AttributeError):
            _follow_sync(library)
            _follow_async(library)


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

    def ask_for_window(client: Any, request: Any, exchange: Exchange) -> None:
        try:
            if question := _window_request(library, client, request, exchange):
                answer = original(client, question)
                answer.read()
                exchange.note_loaded_models(answer.raise_for_status().content)
        except Exception:
            exchange.note_loaded_models(None)

    @wraps(original)
    def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _begin(request)):
            return original(client, request, *args, **kwargs)
        try:
            response = original(client, request, *args, **kwargs)
        except BaseException as error:
            exchange.finish(error)
            raise
        return _watched(response, exchange, body, lambda: ask_for_window(client, request, exchange))

    library.Client._send_single_request = send


def _follow_async(library: Any) -> None:
    original, body = library.AsyncClient._send_single_request, type("Body", (_Body, library.AsyncByteStream), {})

    async def ask_for_window(client: Any, request: Any, exchange: Exchange) -> None:
        try:
            if question := _window_request(library, client, request, exchange):
                answer = await original(client, question)
                await answer.aread()
                exchange.note_loaded_models(answer.raise_for_status().content)
        except Exception:
            exchange.note_loaded_models(None)

    @wraps(original)
    async def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not (exchange := _begin(request)):
            return await original(client, request, *args, **kwargs)
        try:
            response = await original(client, request, *args, **kwargs)
        except BaseException as error:
            exchange.finish(error)
            raise
        return _watched(response, exchange, body, lambda: ask_for_window(client, request, exchange))

    library.AsyncClient._send_single_request = send


def _begin(request: Any) -> Exchange | None:
    listener = workers.current()
    if not (listener and listener.sees_clients and is_model_call(request.method, request.url.path)):
        return None
    # An app's own service may have a path such as /api/chat.
    if not ("x-stainless-lang" in request.headers or "ollama-python" in request.headers.get("user-agent", "")):
        return None
    if not listener.is_here:
        listener.note_unseen_client()
    elif listener.exchanges and not listener.exchanges.is_reported():
        return listener.exchanges.begin(str(request.url), request.headers, lambda: request.content)
    return None


def _watched(response: Any, exchange: Exchange, body: type, after_closing: Callable[[], Any]) -> Any:
    if hasattr(response, "_content"):
        # A transport may give a response that is already read and decompressed, as a mock does.
        exchange.respond(response.status_code, {"content-type": response.headers.get("content-type", "")})
        exchange.receive(response.content)
        exchange.finish()
    else:
        exchange.respond(response.status_code, response.headers)
        response.stream = body(response.stream, exchange, after_closing)
    return response


def _window_request(library: Any, client: Any, request: Any, exchange: Exchange) -> Any:
    """Sent with the client's own connection and credentials, but never to a mock, which expects no such request."""
    url = exchange.take_window_url()
    if not url or not isinstance(
        client._transport_for_url(request.url), library.HTTPTransport | library.AsyncHTTPTransport
    ):
        return None
    headers = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
    return client.build_request("GET", url, headers=headers, timeout=_WINDOW_SECONDS)
