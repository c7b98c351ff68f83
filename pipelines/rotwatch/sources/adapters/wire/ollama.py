"""Ollama's own API: /api/chat, /api/generate, and /api/ps for the window that a model was loaded with."""

import re
from urllib.parse import urlsplit

from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.messages import read_messages, request_id
from rotwatch.sources.adapters.payloads import finish_reason, read_usage
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

DEFAULT_PORT = 11434
FIELDS = {
    *("model", "messages", "tools", "prompt", "system", "images", "context", "suffix", "template", "raw", "options"),
    *("stream", "format", "think", "keep_alive", "logprobs", "top_logprobs", "truncate", "shift"),
}
_ENDPOINT = re.compile(r"(/api/(chat|generate)|(/v1)?/(chat/completions|responses(/compact)?|messages))/?$")


def ps_url(url: str) -> str:
    """Returns the URL at which the server that was called at `url` lists its loaded models."""
    parts = urlsplit(url)
    return parts._replace(path=_ENDPOINT.sub("", parts.path).rstrip("/") + "/api/ps", query="", fragment="").geturl()


def loaded_window(ps_body: bytes, model: str) -> int | None:
    for loaded in map(as_record, as_list(as_record(ps_body.decode(errors="replace")).get("models"))):
        if _full_name(first(loaded, "model", "name")) == _full_name(model):
            return as_count(loaded.get("context_length")) or None
    return None


def prompt(request: Record) -> list[Message]:
    turns = as_list(request.get("messages"))
    if request.get("prompt"):
        turns = [{"role": "system", "content": request["system"]}] if request.get("system") else []
        turns.append({"role": "user", "content": request["prompt"], "images": request.get("images")})
    messages: list[Message] = []
    waiting: list[Record] = []
    for turn in turns:
        answers = None
        if turn["role"] == "assistant":
            waiting = _requests(turn)
        elif turn["role"] == "tool":
            answers = _take_request(waiting, turn)
        messages += _read(turn, answers)
    return messages


def is_last(event: Record) -> bool:
    return event.get("done") is True


def reply(response: Record) -> Reply:
    turn = response.get("message") or {"content": response["response"], "thinking": response.get("thinking")}
    columns = read_usage(response) | known({"finish_reason": finish_reason(response)})
    return Reply(_read(turn | {"role": "assistant"})[-1], columns)


def assembled(events: list[Record]) -> tuple[Record, bool]:
    parts = [event.get("message") or event for event in events]
    message = {
        "content": "".join(first(part, "content", "response") or "" for part in parts),
        "thinking": "".join(part.get("thinking") or "" for part in parts),
        "tool_calls": [request for part in parts for request in as_list(part.get("tool_calls"))],
    }
    return (events[-1] if events else {}) | {"message": message}, any(map(is_last, events))


def _full_name(model: object) -> str:
    return str(model).lower().removeprefix("registry.ollama.ai/").removeprefix("library/").removesuffix(":latest")


def _read(turn: Record, answers: str | None = None) -> list[Message]:
    fields = {
        "role": turn["role"],
        "content": [turn.get("content") or "", *({"type": "image"} for _ in as_list(turn.get("images")))],
        "tool_calls": _requests(turn),
        "tool_call_id": answers,
        "additional_kwargs": {"reasoning_content": turn.get("thinking")},
    }
    return read_messages(fields)


def _requests(turn: Record) -> list[Record]:
    """Names a turn's requests by what they ask, since older servers give no ids and some clients drop them."""
    requests = []
    for at, request in enumerate(as_list(turn.get("tool_calls"))):
        name, arguments = request["function"].get("name"), as_record(request["function"].get("arguments"))
        own_id = request_id(at, name, arguments)
        requests.append({"id": own_id, "name": name, "args": arguments, "given_id": request.get("id")})
    return requests


def _take_request(waiting: list[Record], result: Record) -> str | None:
    """Takes the id of the request that a result answers: by the server's id, the tool's name, or else in turn."""
    given_id, name = result.get("tool_call_id"), first(result, "tool_name", "name")
    if not waiting:
        return as_text(given_id or name)
    request = max(waiting, key=lambda one: (bool(given_id) and one["given_id"] == given_id, one["name"] == name))
    # Further results belong to the last request.
    if len(waiting) > 1:
        waiting.remove(request)
    return str(request["id"])
