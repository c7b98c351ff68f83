"""Reads LangChain's messages and replies."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from rotwatch.sources.adapters.content import message_with, server_columns
from rotwatch.sources.adapters.fields import as_record, as_text
from rotwatch.sources.adapters.messages import ROLES
from rotwatch.sources.adapters.payloads import cache_in_details, compaction_usage, finish_reason
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row


def to_message(message: BaseMessage) -> Message:
    fields, extra = message.__dict__, message.additional_kwargs
    kind = fields.get("role") or message.type.removesuffix("MessageChunk").lower()
    requests = [*fields.get("tool_calls", ()), *fields.get("invalid_tool_calls", ())]
    requests = [{"id": call.get("id"), "name": call.get("name"), "args": call.get("args")} for call in requests]
    return message_with(
        ROLES.get(kind, kind),
        message.content,
        extra.get("reasoning_content"),
        message_id=message.id,
        tool_calls=to_json(requests) if requests else None,
        tool_call_id=fields.get("tool_call_id"),
        is_summary=extra.get("lc_source") == "summarization",
        is_error=fields.get("status") == "error",
    )


def reply_columns(reply: BaseMessage, details: dict[str, Any]) -> Row:
    """The usage and finish reason of a reply. `details` is what the generation holds beside the message."""
    metadata = {**details, **reply.response_metadata}
    usage: dict[str, Any] = dict(reply.usage_metadata or {}) if isinstance(reply, AIMessage) else {}
    legacy = metadata.get("token_usage") or {}
    columns = {
        "input_tokens": usage.get("input_tokens", legacy.get("prompt_tokens")),
        "output_tokens": usage.get("output_tokens", legacy.get("completion_tokens")),
        **cache_in_details(usage.get("input_token_details") or {}),
        "reasoning_tokens": (usage.get("output_token_details") or {}).get("reasoning"),
    }
    if metadata:
        columns |= {"finish_reason": finish_reason(metadata), "response_id": as_text(metadata.get("id"))}
        columns |= compaction_usage(as_record(metadata.get("usage")))
    return columns | server_columns(reply.content, metadata)
