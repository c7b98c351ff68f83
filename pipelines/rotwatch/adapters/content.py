"""Reads the content of a message: a text, or a list of blocks in any provider's shape."""

from collections.abc import Iterator
from typing import Any

from rotwatch.adapters.fields import Record, as_count, as_list, as_record, first, known
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row

# Requests that the client has to answer. A message keeps those in `tool_calls`.
REQUEST_BLOCKS = {"tool_use", "tool_call", "function_call", "custom_tool_call", "local_shell_call"}
_REQUEST_REMAINS = {"tool_call_chunk", "invalid_tool_call"}
_REASONING_BLOCKS = {"reasoning", "thinking", "redacted_thinking", "reasoning_content"}


def message_with(role: str, content: Any, reasoning: Any = None, **fields: Any) -> Message:
    """`reasoning` is thinking that the source keeps beside the content."""
    texts, thoughts, attachments, summary = [], [], 0, None
    for block in [content] if isinstance(content, str) else _unwrapped(content):
        kind = None if isinstance(block, str) else block.get("type")
        if isinstance(block, str):
            texts.append(block)
        elif kind in _REASONING_BLOCKS or block.get("thought") is True:
            thoughts.append(_thought(block))
        elif kind == "compaction":
            # Anthropic leaves the content out when its compaction failed, and then reads the history as before.
            summary = block.get("content") or ("" if block.get("encrypted_content") else summary)
        elif isinstance(block.get("text"), str):
            texts.append(block["text"])
        elif kind == "json":
            texts.append(to_json(block.get("json")))
        elif kind not in REQUEST_BLOCKS and kind not in _REQUEST_REMAINS:
            attachments += 1
    return Message(
        role,
        "".join(texts),
        reasoning="".join(thoughts) or str(reasoning or "") or None,
        attachments=attachments,
        server_summary=None if summary is None else str(summary),
        **fields,
    )


def server_columns(blocks: Any, details: Record) -> Row:
    """What a provider announced of its own work on a call, in the reply's blocks and the details beside them."""
    kinds = [str(block.get("type")) for block in _unwrapped(blocks) if isinstance(block, dict)]
    uses = sum(
        kind.endswith(("_tool_use", "_call")) and kind not in REQUEST_BLOCKS | _REQUEST_REMAINS for kind in kinds
    )
    uses += "executable_code" in kinds or bool(first(details, "grounding_metadata", "groundingMetadata"))
    edits = as_list(as_record(details.get("context_management")).get("applied_edits"))
    cleared = sum(as_count(as_record(edit).get("cleared_tool_uses")) or 0 for edit in edits)
    return known({"server_tool_uses": uses or None, "server_cleared": cleared or None})


def _unwrapped(content: Any) -> Iterator[Any]:
    """LangChain wraps the blocks that it has no standard form for."""
    for block in content if isinstance(content, list) else ():
        is_wrapped = isinstance(block, dict) and block.get("type") == "non_standard"
        yield as_record(block.get("value")) if is_wrapped else block


def _thought(block: Record) -> str:
    parts = [block, as_record(block.get("reasoning_content")), *map(as_record, as_list(block.get("summary")))]
    return "".join(str(first(part, "reasoning", "thinking", "text") or "") for part in parts)
