"""OpenAI's chat completions, and the many servers that copy them."""

from collections import defaultdict

from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import read_usage
from rotwatch.sources.adapters.wire.bodies import DONE
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

FIELDS = {
    *("model", "messages", "tools", "functions", "tool_choice", "function_call", "parallel_tool_calls", "n", "stop"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"),
    *("logit_bias", "logprobs", "top_logprobs", "response_format", "reasoning_effort", "verbosity", "prediction"),
    *("stream", "stream_options", "store", "metadata", "user", "safety_identifier", "service_tier", "moderation"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "modalities", "audio"),
    "web_search_options",
    # Those of other servers.
    *("top_k", "min_p", "repetition_penalty", "reasoning", "thinking", "enable_thinking", "think", "provider", "usage"),
    *("options", "keep_alive", "cache_control"),
}


def prompt(request: Record) -> list[Message]:
    return [message for fields in as_list(request.get("messages")) for message in _read(fields)]


def is_last(event: Record) -> bool:
    return event is DONE


def reply(response: Record) -> Reply:
    choice = response["choices"][0]
    columns = {
        "finish_reason": as_text(choice.get("finish_reason")),
        "response_id": as_text(response.get("id")),
        "provider": "ollama" if response.get("system_fingerprint") == "fp_ollama" else None,
    }
    message = _read({**choice["message"], "role": "assistant"})[-1]
    return Reply(message, read_usage(as_record(response.get("usage"))) | known(columns))


def assembled(events: list[Record]) -> tuple[Record, bool]:
    """Returns the response that a stream amounts to, and whether it is whole."""
    response: Record = {}
    texts: dict[str, list[str]] = defaultdict(list)
    requests: list[Record] = []
    by_index: dict[object, Record] = {}
    finish = None
    for event in events:
        response |= {key: value for key, value in event.items() if value}
        for choice in as_list(event.get("choices")):
            if choice.get("index"):
                continue
            finish, delta = choice.get("finish_reason") or finish, as_record(choice.get("delta"))
            for key in ("content", "refusal", "reasoning_content", "reasoning"):
                texts[key].append(delta.get(key) or "")
            for piece in _requests(delta):
                request = by_index.get(piece["index"])
                # Some servers give every request the same index, or none.
                if request is None or (piece["id"] and request["id"] not in (None, piece["id"])):
                    request = by_index[piece["index"]] = {"id": None, "name": None, "arguments": ""}
                    requests.append(request)
                request |= {key: piece[key] for key in ("id", "name") if piece[key]}
                request["arguments"] += piece["arguments"] or ""
    message = {key: "".join(pieces) for key, pieces in texts.items()} | {"tool_calls": requests}
    response["choices"] = [{"message": message, "finish_reason": finish}]
    return response, bool(finish) or any(map(is_last, events))


def _read(fields: Record) -> list[Message]:
    plain = {
        "role": fields["role"],
        "content": first(fields, "content", "refusal"),
        "tool_calls": _requests(fields),
        "tool_call_id": first(fields, "tool_call_id", "name"),
        "additional_kwargs": {"reasoning_content": first(fields, "reasoning_content", "reasoning")},
    }
    return read_messages(plain)


def _requests(fields: Record) -> list[Record]:
    requests = fields.get("tool_calls") or []
    if legacy := fields.get("function_call"):
        # Its result names the function, since there is no id.
        requests = [{"id": legacy.get("name"), "function": legacy}]
    return [
        {
            "index": request.get("index"),
            "id": request.get("id"),
            "name": (called := first(request, "function", "custom") or request).get("name"),
            "arguments": first(called, "arguments", "input"),
        }
        for request in requests
    ]
