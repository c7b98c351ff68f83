"""Reads one HTTP exchange with a model's server as a call and its reply.

Nothing is kept from the headers or the address, which may hold credentials, but the provider's name.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import time_ns
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.payloads import request_columns
from rotwatch.sources.adapters.wire import anthropic, bodies, chat_completions, converse, gemini, ollama, responses
from rotwatch.sources.adapters.wire.bodies import MAX_BODY_BYTES as MAX_BODY_BYTES
from rotwatch.sources.adapters.wire.endpoints import api_at, model_in
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row


class _Api(Protocol):
    # The request's fields that are read, or are known not to bear on the prompt.
    FIELDS: set[str]

    def prompt(self, request: Record) -> list[Message]: ...
    def reply(self, response: Record) -> Reply: ...
    def assembled(self, events: list[Record]) -> tuple[Record, bool]: ...
    def is_last(self, event: Record) -> bool: ...


_APIS: dict[str, _Api] = {
    "chat": chat_completions,
    "responses": responses,
    "compact": responses,
    "anthropic": anthropic,
    "ollama": ollama,
    "gemini": gemini,
    "converse": converse,
}
_ERROR_TYPE = re.compile(r"[A-Za-z_]{1,50}")
_ABOUT_THE_KEY = re.compile("auth|permission|key", re.IGNORECASE)
_ADDRESS = re.compile(r"\w{1,10}://\S+")
_MAX_ERROR_CHARS = 2_000


class Request(NamedTuple):
    api: str
    prompt: list[Message]
    columns: Row


def read_request(url: str, headers: Mapping[str, str], body: bytes) -> Request | None:
    """Reads a request, or returns None if it asks nothing of a model. Raises ValueError if it cannot be read."""
    started_at, api = _now(), api_at(urlsplit(url).path)
    if api is None:
        return None
    with _in_a_known_shape("request"):
        request = bodies.json_object(bodies.decompressed(headers, body))
        prompt, columns = _APIS[api].prompt(request), request_columns(request)
        if api != "ollama":
            # Ollama's other endpoints ignore `num_ctx`.
            columns.pop("model_window", None)
        if _is_partly_stored(api, request):
            columns["prompt_held"] = "part"
        if not (prompt or columns.keys() & {"previous_response_id", "prompt_held"}):
            return None
        fields = [field for field, value in request.items() if field not in _APIS[api].FIELDS and value is not None]
        if names := unread.joined(unread.named("field", fields), _unread_in_messages(api, request)):
            columns["unread"] = names
        if tools := as_list(first(request | as_record(request.get("toolConfig")), "tools", "functions")):
            schemas = [{key: value for key, value in tool.items() if key != "cache_control"} for tool in tools]
            prompt.insert(0, Message("tools", to_json(schemas)))
    model = as_text(request.get("model")) or model_in(urlsplit(url).path)
    columns |= {"model": model, "provider": _provider(api, url), "started_at": started_at}
    return Request(api, prompt, columns)


def begin_call(run: RunBuilder, request: Request) -> int:
    prompt = [run.message(message) for message in request.prompt]
    # `client` says that no harness vouches for it, so that the grouper has to tell a step from a side call.
    return run.call(
        Call(None, prompt, {**request.columns, "purpose": "summary" if request.api == "compact" else "client"})
    )


def read_reply(request: Request, status: int, headers: Mapping[str, str], body: bytes) -> Reply:
    """Reads a response as a reply. Raises ValueError if a successful one cannot be read."""
    if not 200 <= status < 300:
        return _refusal(status, headers, body)
    api, body = _APIS[request.api], bodies.decompressed(headers, body)
    with _in_a_known_shape("response"):
        if bodies.is_event_stream(headers, body):
            events = bodies.sent_events(body)
        elif "amazon.eventstream" in headers.get("content-type", ""):
            events = bodies.amazon_events(body)
        elif request.api == "gemini" and body.lstrip().startswith(b"["):
            events = json.loads(body)
        elif request.api == "ollama" and ("ndjson" in headers.get("content-type", "") or body.startswith(b"{")):
            events = bodies.json_lines(body)
        else:
            events = None
        response, is_whole = (bodies.json_object(body), True) if events is None else api.assembled(events)
        if error := next(filter(None, map(_error_in, [*(events or ()), response])), None):
            return _failed(_described(error))
        message, columns = api.reply(response)
    ending = {
        "ended_at": _now(),
        "status": None if is_whole else "unfinished",
        # Azure names a deployment in the address, and the model only here.
        "model": None if request.columns.get("model") else as_text(response.get("model")),
    }
    return Reply(message, {**columns, **known(ending)})


def failed_reply(error: BaseException | str) -> Reply:
    """Returns the reply for a failed connection. Only an error's type is kept, as its words may name the address."""
    return _failed(_ADDRESS.sub("the server", error) if isinstance(error, str) else type(error).__name__)


def ends_stream(api: str, received: bytes | bytearray) -> bool:
    """Whether `received`, which is all of a stream so far, ends with the whole of its final event."""
    tail = received[-8:]
    closing = tail[len(tail.rstrip(b"\r\n")) :]
    if closing.count(b"\n") < (1 if api == "ollama" else 2):
        return False
    end = len(received) - len(closing)
    try:
        event = bodies.json_object(received[received.rfind(b"\n", 0, end) + 1 : end].removeprefix(b"data:"))
    except (ValueError, RecursionError):
        return False
    return event is bodies.DONE or _APIS[api].is_last(event) or bool(_error_in(event))


def _now() -> int:
    return time_ns() // 1000


def _provider(api: str, url: str) -> str:
    """Names the provider as LangChain's model classes do: mostly by the API, whichever server speaks it."""
    address = urlsplit(url)
    host = f".{address.hostname}"
    if api == "ollama" or address.port == ollama.DEFAULT_PORT:
        return "ollama"
    if host.endswith(".openrouter.ai"):
        return "openrouter"
    if api == "gemini":
        return "google_vertexai" if "/publishers/" in address.path else "google_genai"
    if api == "converse":
        return "amazon_bedrock"
    if api == "anthropic":
        return "anthropic"
    return "azure" if host.endswith(".azure.com") or "/openai/deployments/" in address.path else "openai"


def _is_partly_stored(api: str, request: Record) -> bool:
    if api == "ollama":
        # The earlier turns of /api/generate come as token numbers.
        return bool(request.get("context") and request.get("prompt"))
    if api == "gemini":
        return bool(first(request, "cachedContent", "cached_content"))
    return _APIS[api] is responses and (bool(request.get("prompt")) or responses.refers_to_stored_items(request))


def _unread_in_messages(api: str, request: Record) -> str | None:
    if api == "anthropic":
        return anthropic.unread_in_messages(request)
    return responses.unread_items(request) if _APIS[api] is responses else None


@contextmanager
def _in_a_known_shape(what: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"the {what} does not have the shape of its API") from error


def _error_in(event: Record) -> object:
    return event.get("error") or (event if event.get("type") == "error" else None)


def _refusal(status: int, headers: Mapping[str, str], body: bytes) -> Reply:
    try:
        response = bodies.json_object(bodies.decompressed(headers, body))
    except (ValueError, RecursionError):
        response = {}
    return _failed(_described(_error_in(response) or response, status))


def _described(error: object, status: int | None = None) -> str:
    fields = error if isinstance(error, dict) else {"message": error}
    names = [name for key in ("type", "code") if _ERROR_TYPE.fullmatch(name := str(fields.get(key) or ""))]
    heading = " ".join([f"HTTP {status}"] * bool(status) + list(dict.fromkeys(names)))
    # Providers quote the key that they turned down.
    is_safe = status not in (401, 403) and not _ABOUT_THE_KEY.search(heading)
    words = as_text(fields.get("message")) if is_safe else None
    return ": ".join(filter(None, [heading, words]))[:_MAX_ERROR_CHARS] or "error"


def _failed(error: str) -> Reply:
    return Reply(None, {"status": "failed", "error": error, "ended_at": _now()})
