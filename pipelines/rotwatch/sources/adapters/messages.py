"""Reads a message in any of the shapes that traces hold: LangChain's, OpenAI's, Anthropic's, Google's or GenAI's.

Nothing in a trace names a class to load: messages are built here from plain fields.
"""

from hashlib import sha256
from typing import Any

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.content import HARMLESS_ITEMS, REQUEST_BLOCKS, message_with
from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, decoded, first
from rotwatch.trace.message import Message, to_json

ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_RESULT_BLOCKS = {"tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output"}
_READ_ITEMS = {"message", "reasoning", "compaction", *_RESULT_BLOCKS, *REQUEST_BLOCKS}
_IDENTIFYING = ("role", "type", "id", "content", "parts", "tool_calls", "tool_call_id", "additional_kwargs")


class MessagePool:
    """Shares one object among a message's copies, since a trace repeats its whole history at every step."""

    def __init__(self) -> None:
        self._messages: dict[str, list[Message]] = {}
        self._values: dict[str, Any] = {}

    def messages(self, values: Any) -> list[Message]:
        if isinstance(values, list) and len(values) == 1 and isinstance(values[0], list) and not _is_pair(values[0]):
            values = values[0]
        found = []
        for value in values if isinstance(values, list) else [values] if values else []:
            fields = fields_of(value)
            key = repr([fields.get(name) for name in _IDENTIFYING] if "content" in fields else fields)
            if key not in self._messages:
                self._messages[key] = read_messages(fields)
            found += self._messages[key]
        return found

    def shared(self, value: Any) -> Any:
        return self._values.setdefault(repr(value), value)


def fields_of(value: Any) -> Record:
    """A message's own fields, out of whatever its serialiser put around them."""
    if isinstance(value, str):
        return {"role": "user", "content": value}
    if _is_pair(value):
        return {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        return {}
    if value.get("type") == "constructor":
        return {"type": (as_list(value.get("id")) or [""])[-1], **as_record(value.get("kwargs"))}
    if isinstance(value.get("data"), dict) and "content" in value["data"]:
        return {"type": value.get("type"), **value["data"]}
    return value


def read_messages(fields: Record) -> list[Message]:
    """Returns one message, or several where a provider packs tool results into the user's turn."""
    kind = str(first(fields, "role", "type") or "").strip().lower().removesuffix("chunk").removesuffix("message")
    if kind in _RESULT_BLOCKS:
        return [_result(fields)]
    if kind in REQUEST_BLOCKS:
        return [Message("assistant", "", tool_calls=to_json([_request(fields)]))]
    if kind in ("reasoning", "compaction"):
        return [message_with("assistant", [fields])]
    role = ROLES.get(kind, kind)
    if role not in ("user", "assistant", "system", "tool"):
        if not fields.get("role"):
            return []
        # A role of the user's own is taken as the user's, so that its text still counts.
        role = "user"
    blocks = _blocks(first(fields, "content", "parts"))
    results = [_result(block) for block in blocks if block.get("type") in _RESULT_BLOCKS]
    body = [block for block in blocks if block.get("type") not in _RESULT_BLOCKS | REQUEST_BLOCKS]
    extra = as_record(fields.get("additional_kwargs"))
    own: Record = {"message_id": as_text(fields.get("id")), "is_summary": extra.get("lc_source") == "summarization"}
    if role == "assistant":
        requests = as_list(fields.get("tool_calls")) + as_list(fields.get("invalid_tool_calls"))
        requests = requests or [block for block in blocks if block.get("type") in REQUEST_BLOCKS]
        requests = [_request(as_record(request)) for request in requests or as_list(extra.get("tool_calls"))]
        own["tool_calls"] = to_json(requests) if requests else None
    elif results and not body:
        return results
    elif role == "tool":
        own["tool_call_id"] = str(first(fields, "tool_call_id", "name") or "")
        own["is_error"] = fields.get("status") == "error"
    return [*results, message_with(role, body, extra.get("reasoning_content"), **own)]


def shown(turns: Any) -> Any:
    """Leaves out the messages that Anthropic hides once a later one has the user's role, as a tool's result does."""
    if not isinstance(turns, list):
        return turns
    last = next((at for at in reversed(range(len(turns))) if fields_of(turns[at]).get("role") == "user"), 0)
    return [turn for at, turn in enumerate(turns) if at >= last or not lasts_one_turn(turn)]


def lasts_one_turn(turn: Any) -> bool:
    return isinstance(turn, dict) and turn.get("clear_at") == "next_user_message"


def is_an_unknown_item(item: Record) -> bool:
    """Whether an item of OpenAI's Responses, which has a type in place of a role, is of an unknown type."""
    return bool(item.get("type")) and not item.get("role") and item["type"] not in _READ_ITEMS | HARMLESS_ITEMS


def request_id(place: int, name: str, arguments: Record) -> str:
    """Names a tool request by what it asks, for an API whose own ids can't be relied on."""
    asked = to_json([place, name, sorted(arguments.items())])
    return f"call_{sha256(asked.encode(errors='replace')).hexdigest()[:12]}"


def merged(parts: list[Message]) -> Message:
    """Merges the items that a provider sent as one reply."""
    if len(parts) == 1:
        return parts[0]
    requests = [request for part in parts for request in part.requests()]
    return Message(
        "assistant",
        "".join(part.text or "" for part in parts),
        tool_calls=to_json(requests) if requests else None,
        reasoning="".join(part.reasoning or "" for part in parts) or None,
        attachments=sum(part.attachments for part in parts),
        server_summary=next((part.server_summary for part in parts if part.server_summary is not None), None),
        unread=unread.joined(*(part.unread for part in parts)),
    )


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def _blocks(content: Any) -> list[Record]:
    if content is None or content == "":
        return []
    return [_block(block) for block in (content if isinstance(content, list) else [content])]


def _block(block: Any) -> Record:
    if not isinstance(block, dict):
        return {"type": "text", "text": str(block)}
    if block.get("type") in ("text", "reasoning") and isinstance(block.get("content"), str):
        return {"type": block["type"], "text": block["content"]}
    if request := as_record(first(block, "function_call", "functionCall", "toolUse")):
        return {**request, "type": "tool_call"}
    if result := as_record(first(block, "function_response", "functionResponse", "toolResult")):
        return {**result, "type": "tool_result", "is_error": result.get("status") == "error"}
    if thought := as_record(block.get("reasoningContent")):
        return {"type": "reasoning", **as_record(thought.get("reasoningText"))}
    return block


def _request(fields: Record) -> Any:
    function = as_record(fields.get("function")) or fields
    arguments = decoded(first(function, "args", "arguments", "input", "action"))
    return {
        "id": as_text(first(fields, "call_id", "id", "toolUseId")),
        "name": str(first(function, "name", "type") or ""),
        "args": arguments if isinstance(arguments, dict) else {} if arguments is None else {"input": arguments},
    }


def _result(fields: Record) -> Message:
    content = first(fields, "content", "output", "response", "result")
    items = content if isinstance(content, list) else [content]
    is_blocks = all(isinstance(item, dict) and {"type", "text", "json"} & item.keys() for item in items)
    body: list[Any] = _blocks(content if is_blocks or isinstance(content, str | None) else to_json(content))
    request = first(fields, "tool_use_id", "call_id", "toolUseId", "id", "name")
    return message_with("tool", body, tool_call_id=str(request or ""), is_error=bool(fields.get("is_error")))
