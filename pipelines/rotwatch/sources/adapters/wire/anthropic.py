"""Anthropic's Messages API, also on Bedrock and Vertex."""

from collections import defaultdict

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.content import server_columns
from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, known
from rotwatch.sources.adapters.messages import lasts_one_turn, read_messages, shown
from rotwatch.sources.adapters.payloads import finish_reason, read_usage
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

FIELDS = {
    *("model", "messages", "system", "tools", "thread", "context_management", "max_tokens", "stream", "thinking"),
    *("temperature", "top_k", "top_p", "stop_sequences", "tool_choice", "output_config", "output_format", "metadata"),
    *("cache_control", "container", "mcp_servers", "service_tier", "speed", "inference_geo", "diagnostics"),
    *("anthropic_version", "anthropic_beta"),
}
# The key of a delta that holds a piece of text, and the key of the block that it adds to.
_PIECES = {"text": "text", "thinking": "thinking", "partial_json": "input"}


def prompt(request: Record) -> list[Message]:
    turns = shown(as_list(request.get("messages")))
    if turns and request.get("system"):
        turns = [{"role": "system", "content": request["system"]}, *turns]
    return [message for turn in turns for message in _read(turn["role"], turn.get("content"))]


def unread_in_messages(request: Record) -> str | None:
    turns = as_list(request.get("messages"))
    keys = {key for turn in turns for key in known(turn)} - {"role", "content", "clear_at"}
    # A thread's next prompt is taken to hold all of this one, though the server will hide these.
    is_inherited = bool(request.get("thread")) and any(map(lasts_one_turn, shown(turns)))
    is_unknown = any(turn.get("clear_at") not in (None, "never") and not lasts_one_turn(turn) for turn in turns)
    # Not named as a field, which counts that roughly agree would excuse.
    blocks = unread.named("block", ["clear_at"] if is_inherited or is_unknown else [])
    return unread.joined(unread.named("field", (f"messages.{key}" for key in keys)), blocks)


def is_last(event: Record) -> bool:
    return event.get("type") == "message_stop"


def reply(response: Record) -> Reply:
    columns = known({"finish_reason": finish_reason(response), "response_id": as_text(response.get("id"))})
    columns |= read_usage(as_record(response.get("usage"))) | server_columns(response["content"], response)
    return Reply(_read("assistant", response["content"])[-1], columns)


def assembled(events: list[Record]) -> tuple[Record, bool]:
    response: Record = {}
    usage: Record = {}
    blocks: dict[int, Record] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for event in events:
        kind = event.get("type")
        if kind == "message_start":
            response |= event["message"]
            usage |= as_record(response.get("usage"))
            blocks |= enumerate(as_list(response.get("content")))
        elif kind == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif kind == "content_block_delta":
            for key, value in event["delta"].items():
                if key in _PIECES:
                    pieces[event["index"], _PIECES[key]].append(value)
                elif key != "type":
                    blocks[event["index"]][key] = value
        elif kind == "message_delta":
            response |= known(event["delta"] | {"context_management": event.get("context_management")})
            usage |= known(as_record(event.get("usage")))
    for (index, key), texts in pieces.items():
        start = "" if key == "input" else blocks[index].get(key) or ""
        blocks[index][key] = start + "".join(texts) or blocks[index].get(key)
    response |= {"content": list(blocks.values()), "usage": usage}
    return response, bool(response.get("stop_reason")) or any(map(is_last, events))


def _read(role: str, content: object) -> list[Message]:
    return read_messages({"role": role, "content": content})
