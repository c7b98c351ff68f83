"""Reads a message in any of the shapes that traces hold: LangChain's, OpenAI's, Anthropic's, Google's or GenAI's.

Nothing in a trace names a class to load: the five kinds of message are built here from plain fields.
Each is given an id, if only None, or LangChain would draw one at random and no two imports would be alike.
"""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from rotwatch.adapters.fields import Record, as_list, as_record, as_text, decoded, first
from rotwatch.trace.message import to_json

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_REQUEST_BLOCKS = {"tool_use", "tool_call", "function_call", "custom_tool_call", "local_shell_call"}
_RESULT_BLOCKS = {"tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output"}
_IDENTIFYING = ("role", "type", "id", "content", "parts", "tool_calls", "tool_call_id", "additional_kwargs")


class MessagePool:
    """Shares one object among a message's copies, since a trace repeats its whole history at every step."""

    def __init__(self) -> None:
        self._messages: dict[str, list[BaseMessage]] = {}
        self._values: dict[str, Any] = {}

    def messages(self, values: Any) -> list[BaseMessage]:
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


def read_messages(fields: Record) -> list[BaseMessage]:
    """One message, or several where a provider packs tool results into the user's turn."""
    kind = str(first(fields, "role", "type") or "").strip().lower().removesuffix("chunk").removesuffix("message")
    content = first(fields, "content", "parts")
    if kind in _RESULT_BLOCKS:
        return [_result(fields)]
    if kind in _REQUEST_BLOCKS:
        return [AIMessage("", tool_calls=[_request(fields)], id=None)]
    if kind == "reasoning":
        thoughts = "".join(str(as_record(part).get("text", "")) for part in as_list(fields.get("summary")))
        return [AIMessage([{"type": "reasoning", "reasoning": thoughts}], id=None)]
    role = _ROLES.get(kind, kind)
    # A role of the user's own is taken as the user's, so that its text still counts.
    if role not in ("user", "assistant", "system", "tool") and not fields.get("role"):
        return []
    blocks = _blocks(content)
    results: list[BaseMessage] = [_result(block) for block in blocks if block.get("type") in _RESULT_BLOCKS]
    body: list[Any] = [block for block in blocks if block.get("type") not in _RESULT_BLOCKS | _REQUEST_BLOCKS]
    extra = as_record(fields.get("additional_kwargs"))
    common: Record = {
        "id": as_text(fields.get("id")),
        "additional_kwargs": {key: extra[key] for key in ("lc_source", "reasoning_content") if key in extra},
    }
    if role == "assistant":
        requests = as_list(fields.get("tool_calls")) + as_list(fields.get("invalid_tool_calls"))
        requests = requests or [block for block in blocks if block.get("type") in _REQUEST_BLOCKS]
        requests = requests or as_list(extra.get("tool_calls"))
        return [AIMessage(body, tool_calls=[_request(as_record(request)) for request in requests], **common)]
    if results and not body:
        return results
    if role == "tool":
        request = str(first(fields, "tool_call_id", "name") or "")
        status = "error" if fields.get("status") == "error" else "success"
        return [*results, ToolMessage(body, tool_call_id=request, status=status, **common)]
    return [*results, SystemMessage(body, **common) if role == "system" else HumanMessage(body, **common)]


def merged(replies: list[BaseMessage]) -> AIMessage:
    """The one reply that a provider sent as several items."""
    if len(replies) == 1 and isinstance(replies[0], AIMessage):
        return replies[0]
    content: list[Any] = [block for reply in replies for block in _blocks(reply.content)]
    requests = [call for reply in replies for call in getattr(reply, "tool_calls", ())]
    return AIMessage(content, tool_calls=requests, id=None)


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
        return {**result, "type": "tool_result"}
    if block.get("type") in _REQUEST_BLOCKS | _RESULT_BLOCKS:
        return block
    # An image's bytes and a thought's signature are never judged, and are large.
    return {key: block[key] for key in ("type", "text", "thinking", "reasoning", "json") if key in block}


def _request(fields: Record) -> Any:
    function = as_record(fields.get("function")) or fields
    arguments = decoded(first(function, "args", "arguments", "input", "action"))
    return {
        "id": as_text(first(fields, "call_id", "id", "toolUseId")),
        "name": str(first(function, "name", "type") or ""),
        "args": arguments if isinstance(arguments, dict) else {} if arguments is None else {"input": arguments},
    }


def _result(fields: Record) -> ToolMessage:
    content = first(fields, "content", "output", "response", "result")
    items = content if isinstance(content, list) else [content]
    is_blocks = all(isinstance(item, dict) and {"type", "text", "json"} & item.keys() for item in items)
    body: list[Any] = _blocks(content if is_blocks or isinstance(content, str | None) else to_json(content))
    request = first(fields, "tool_use_id", "call_id", "toolUseId", "id", "name")
    status = "error" if fields.get("is_error") else "success"
    return ToolMessage(body, tool_call_id=str(request or ""), status=status, id=None)
