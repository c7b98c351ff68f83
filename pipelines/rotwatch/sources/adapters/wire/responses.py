"""OpenAI's Responses API, in which one reply is several items."""

from hashlib import sha256
from itertools import groupby

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.content import server_columns
from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.messages import fields_of, is_an_unknown_item, merged, read_messages
from rotwatch.sources.adapters.payloads import finish_reason, read_usage
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

FIELDS = {
    *("model", "input", "instructions", "tools", "previous_response_id", "conversation", "prompt", "truncation"),
    *("context_management", "tool_choice", "parallel_tool_calls", "max_output_tokens", "max_tool_calls", "include"),
    *("temperature", "top_p", "top_logprobs", "reasoning", "text", "stream", "stream_options", "background", "store"),
    *("metadata", "client_metadata", "user", "safety_identifier", "service_tier", "moderation"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# Built-in tools that the client runs.
_CLIENT_TOOLS = ("computer_call", "shell_call", "apply_patch_call", "local_shell_call")


def prompt(request: Record) -> list[Message]:
    parts = [Message("system", text)] if (text := as_text(request.get("instructions"))) else []
    for item in _input(request):
        parts += [_summary(item)] if item.get("type") == "compaction" else _read(item)
    messages: list[Message] = []
    for is_reply, group in groupby(parts, lambda part: part.role == "assistant" and not part.is_summary):
        run = list(group)
        messages += [merged(run)] if is_reply else run
    return messages


def refers_to_stored_items(request: Record) -> bool:
    return any(item.get("type") == "item_reference" or item.keys() == {"id"} for item in _input(request))


def unread_items(request: Record) -> str | None:
    others = (item for item in _input(request) if str(item.get("type")).removesuffix("_output") not in _CLIENT_TOOLS)
    return unread.named("block", {item["type"] for item in others if is_an_unknown_item(item)})


def is_last(event: Record) -> bool:
    return event.get("type") in _LAST_EVENTS


def reply(response: Record) -> Reply:
    items = response["output"] or []
    columns = read_usage(as_record(response.get("usage")))
    if response.get("object") == "response.compaction":
        # Its other items are the part of the prompt that it kept.
        return Reply(_summary([item for item in items if item.get("type") == "compaction"][-1]), columns)
    parts = [part for item in items for part in _read(item) if part.role == "assistant"]
    described = {
        "finish_reason": finish_reason(response),
        "response_id": as_text(response.get("id")),
        "truncation": as_text(response.get("truncation")),
        # A request that runs in the background is answered elsewhere.
        "status": "unfinished" if response.get("status") in ("queued", "in_progress", "cancelled") else None,
    }
    columns |= server_columns([item for item in items if item.get("type") not in _CLIENT_TOOLS], response)
    return Reply(merged(parts), columns | known(described))


def assembled(events: list[Record]) -> tuple[Record, bool]:
    response: Record = {}
    items: dict[object, Record] = {}
    written: dict[object, list[str]] = {}
    for event in events:
        kind, at = event.get("type"), event.get("output_index")
        response = event.get("response") or response
        if kind == "response.output_item.done":
            items[at] = event["item"]
            written.pop(at, None)
        elif kind == "response.output_text.delta":
            written.setdefault(at, []).append(event["delta"])
    items |= {at: {"role": "assistant", "content": "".join(pieces)} for at, pieces in written.items()}
    # Some servers leave the items out of the last event.
    return response | {"output": response.get("output") or list(items.values())}, any(map(is_last, events))


def _input(request: Record) -> list[Record]:
    items = request.get("input") or []
    return [fields_of(items)] if isinstance(items, str) else items


def _read(item: Record) -> list[Message]:
    kind = item.get("type") or ""
    if kind in _CLIENT_TOOLS:
        item = {
            **item,
            "type": "function_call",
            "name": kind,
            "arguments": first(item, "action", "actions", "operation"),
        }
    elif kind.removesuffix("_output") in _CLIENT_TOOLS:
        item = {**item, "type": "function_call_output"}
    elif kind == "reasoning":
        item = {"type": kind, "summary": as_list(item.get("summary")) + as_list(item.get("content"))}
    elif item.get("role") == "assistant" and isinstance(item.get("content"), list):
        item = {**item, "content": [block.get("refusal") or block for block in item["content"]]}
    # A client may send an item back with its id or without.
    return [message._replace(message_id=None) for message in read_messages(item)]


def _summary(item: Record) -> Message:
    """Reads a compaction item. Its text is encrypted, so only a digest tells it from the next."""
    digest = sha256(ascii(first(item, "encrypted_content", "id")).encode()).hexdigest()[:16]
    return Message("assistant", None, digest, is_summary=True)
