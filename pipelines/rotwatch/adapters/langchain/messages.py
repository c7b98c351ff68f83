"""Reads LangChain's messages and replies."""

import re
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
_REASONING_BLOCKS = {"reasoning", "thinking", "redacted_thinking", "reasoning_content"}
# These repeat what `tool_calls` holds.
_TOOL_CALL_BLOCKS = {"tool_use", "tool_call", "tool_call_chunk", "function_call", "invalid_tool_call"}
FINISH_KEYS = ("finish_reason", "done_reason", "stop_reason", "stopReason", "finishReason")
# ChatOllama shows `num_ctx` to a callback only in its repr.
_WINDOW_IN_REPR = re.compile(r"_ctx=(?:(?<=[( ]num_ctx=)|(?<=[( ]n_ctx=))(\d+)[,)]")
_PROFILE_IN_REPR = re.compile(r"profile=\{[^{}]*?'max_input_tokens': (\d+)")


def to_message(message: BaseMessage) -> Message:
    fields = message.__dict__
    kind = fields.get("role") or message.type.removesuffix("MessageChunk").lower()
    texts: list[str] = []
    thoughts: list[str] = []
    attachments = 0
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str):
            texts.append(block)
        elif block.get("type") in _REASONING_BLOCKS:
            thoughts.append(str(block.get("reasoning") or block.get("thinking") or block.get("text") or ""))
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif block.get("type") == "json":
            texts.append(to_json(block.get("json")))
        elif block.get("type") not in _TOOL_CALL_BLOCKS:
            attachments += 1
    requests = [*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ())]
    requests = [{"id": call.get("id"), "name": call.get("name"), "args": call.get("args")} for call in requests]
    return Message(
        role=_ROLES.get(kind, kind),
        text="".join(texts),
        message_id=message.id,
        tool_calls=to_json(requests) if requests else None,
        tool_call_id=fields.get("tool_call_id"),
        reasoning="".join(thoughts) or str(message.additional_kwargs.get("reasoning_content") or "") or None,
        is_summary=message.additional_kwargs.get("lc_source") == "summarization",
        is_error=fields.get("status") == "error",
        attachments=attachments,
    )


def reply_columns(reply: BaseMessage, details: dict[str, Any]) -> Row:
    """The usage and finish reason of a reply. `details` is what the generation holds beside the message."""
    metadata = {**details, **reply.response_metadata}
    incomplete = metadata.get("incomplete_details") or {}
    reason = next((metadata[key] for key in FINISH_KEYS if metadata.get(key)), incomplete.get("reason"))
    usage: dict[str, Any] = dict(reply.usage_metadata or {}) if isinstance(reply, AIMessage) else {}
    legacy = metadata.get("token_usage") or {}
    cache = usage.get("input_token_details") or {}
    return {
        "finish_reason": None if reason is None else str(reason),
        "input_tokens": usage.get("input_tokens", legacy.get("prompt_tokens")),
        "output_tokens": usage.get("output_tokens", legacy.get("completion_tokens")),
        "cached_tokens": (cache.get("cache_read") or 0) + (cache.get("cache_creation") or 0) or None,
        "reasoning_tokens": (usage.get("output_token_details") or {}).get("reasoning"),
    }


def window_columns(serialized: dict[str, Any], parameters: dict[str, Any]) -> Row:
    """The windows that a model object was given, if it shows any."""
    options = parameters.get("options")
    for_this_call = (options if isinstance(options, dict) else parameters).get("num_ctx")
    windows = _windows_in(serialized.get("repr") or "")
    return windows | {"model_window": for_this_call} if isinstance(for_this_call, int) else windows


@lru_cache(maxsize=16)
def _windows_in(text: str) -> Row:
    matches = {"model_window": _WINDOW_IN_REPR.search(text), "profile_window": _PROFILE_IN_REPR.search(text)}
    return {column: int(match[1]) for column, match in matches.items() if match}
