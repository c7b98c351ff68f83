"""Reads the content of a message: a text, or a list of blocks in any provider's shape."""

import re
from collections.abc import Iterator
from typing import Any

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, first, known
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row

# Requests that the client has to answer. A message keeps those in `tool_calls`.
REQUEST_BLOCKS = {"tool_use", "tool_call", "function_call", "custom_tool_call", "local_shell_call"}
_REQUEST_REMAINS = {"tool_call_chunk", "invalid_tool_call"}
_REASONING_BLOCKS = {"reasoning", "thinking", "redacted_thinking", "reasoning_content"}
# Blocks that are counted and not read, by their type or else their key: media, and the work of the provider's tools.
_ATTACHMENT = re.compile(
    r"image|audio|video|file|document|screenshot|blob|uri|binary|media|inline_?data|container_upload|refusal"
    r"|tool_?(?:use|call|result|response|reference|listing|addition|removal)|_call(?:_output)?$|code_?execution|executable_?code"
    r"|^mcp_|^text",
    re.IGNORECASE,
)
# What the provider's own tools did, and items that only steer the request. None holds the user's or a tool's words.
HARMLESS_ITEMS = {
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "tool_search_call"),
    *("tool_search_output", "additional_tools", "mcp_call", "mcp_list_tools", "mcp_approval_request"),
    *("mcp_approval_response", "item_reference", "compaction_trigger", "ghost_snapshot"),
    *("reasoning_deadline", "configuration_update", "browser_state"),
}
# Blocks that add nothing to the prompt.
_MARKERS = {"cachePoint", "thoughtSignature", "thought_signature", "fallback"}


def message_with(role: str, content: Any, reasoning: Any = None, **fields: Any) -> Message:
    """Builds a message from content. `reasoning` is thinking that the source keeps beside it."""
    texts, thoughts, attachments, summary = [], [], 0, None
    unknown: list[str] = []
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
        elif (passages := _passages_of(block)) is not None:
            texts.append(passages)
        elif kind not in REQUEST_BLOCKS and kind not in _REQUEST_REMAINS:
            names = [str(name) for name in ([kind] if kind else known(block)) if name not in _MARKERS]
            attachments += bool(names)
            unknown += [] if any(name in HARMLESS_ITEMS or _ATTACHMENT.search(name) for name in names) else names[:1]
    return Message(
        role,
        "".join(texts),
        reasoning="".join(thoughts) or str(reasoning or "") or None,
        attachments=attachments,
        server_summary=None if summary is None else str(summary),
        unread=unread.named("block", unknown) if unknown else None,
        **fields,
    )


def server_columns(blocks: Any, details: Record) -> Row:
    """Returns what a provider announced of its own work on a call, in the reply's blocks and their details."""
    if not (details or isinstance(blocks, list)):
        return {}
    kinds = [str(block.get("type")) for block in _unwrapped(blocks) if isinstance(block, dict)]
    uses = sum(
        kind.endswith(("_tool_use", "_call")) and kind not in REQUEST_BLOCKS | _REQUEST_REMAINS for kind in kinds
    )
    uses += "executable_code" in kinds or bool(first(details, "grounding_metadata", "groundingMetadata"))
    edits = as_list(as_record(details.get("context_management")).get("applied_edits"))
    cleared = sum(as_count(as_record(edit).get("cleared_tool_uses")) or 0 for edit in edits)
    return known({"server_tool_uses": uses or None, "server_cleared": cleared or None})


def _unwrapped(content: Any) -> Iterator[Any]:
    """Yields the content's blocks, unwrapping those that LangChain has no standard form for."""
    for block in content if isinstance(content, list) else ():
        is_wrapped = isinstance(block, dict) and block.get("type") == "non_standard"
        yield as_record(block.get("value")) if is_wrapped else block


def _passages_of(block: Record) -> str | None:
    """Returns the text of an Anthropic document or search result, under its title, or None for a file."""
    if block.get("type") not in ("document", "search_result"):
        return None
    source = as_record(block.get("source"))
    body = source.get("data") if source.get("type") == "text" else source.get("content", block.get("content"))
    if body is None:
        return None
    passages = [body] if isinstance(body, str) else [as_record(part).get("text") for part in as_list(body)]
    labels = [block.get("title"), None if source else block.get("source"), block.get("context")]
    return "".join(f"{line}\n" for line in [*labels, *passages] if line)


def _thought(block: Record) -> str:
    parts = [block, as_record(block.get("reasoning_content")), *map(as_record, as_list(block.get("summary")))]
    return "".join(str(first(part, "reasoning", "thinking", "text") or "") for part in parts)
