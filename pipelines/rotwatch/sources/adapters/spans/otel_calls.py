"""Reads a model call from a span's OpenInference or GenAI attributes."""

import re
from collections import defaultdict
from typing import Any

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, decoded, first, known
from rotwatch.sources.adapters.messages import MessagePool, merged, read_messages
from rotwatch.sources.adapters.payloads import cache_columns, read_prompt, read_response, request_columns
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.trace.message import Message, mentions_summary
from rotwatch.trace.schema import Row

Events = list[tuple[str, Record]]
_COMPACTED = "gen_ai.conversation.compacted"
_HIDDEN = "__REDACTED__"
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_INDEXED = re.compile(r"(\d{1,6})\.(?:(?:message|message_content|tool_call|tool)\.)?(.+)")


def read_call(step: TraceStep, attributes: Record, events: Events, pool: MessagePool) -> None:
    for name, details in events:
        if name == "gen_ai.client.inference.operation.details":
            attributes = details | attributes
    request, response = as_record(attributes.get("input.value")), as_record(attributes.get("output.value"))
    parameters = request | as_record(attributes.get("llm.invocation_parameters"))
    parameters.setdefault("previous_response_id", attributes.get("gen_ai.request.previous_response.id"))
    step.prompt = read_prompt(request, pool) or _whole_prompt(attributes, events, pool)
    if not step.prompt:
        _read_indexed_prompt(step, attributes, pool)
    step.prompt_held = attributes.get("dialect.prompt_held") or _doubt(step.prompt, parameters) or step.prompt_held
    listed = [*_indexed(attributes, "llm.tools.").values(), *_indexed(attributes, "llm.request.functions.").values()]
    tools = parameters.get("tools") or as_list(attributes.get("gen_ai.tool.definitions"))
    step.tools = pool.shared(tools or [decoded(tool.get("json_schema", tool)) for tool in listed] or None)

    reply, columns = read_response(response)
    items = as_list(attributes.get("gen_ai.output.messages"))[:1]
    for prefix in ("llm.output_messages.", "gen_ai.completion."):
        items = items or [_message(fields) for fields in _indexed(attributes, prefix).values()]
    items = items or [_event_message("assistant", fields) for name, fields in events if name == "gen_ai.choice"]
    parts = [message for item in items for message in read_messages({**item, "role": "assistant"})]
    step.reply = reply or (merged(parts) if parts else None)

    reasons = attributes.get("gen_ai.response.finish_reasons")
    reason = (as_list(reasons) or [reasons])[0] or attributes.get("llm.finish_reason")
    model = first(attributes, "llm.model_name", "gen_ai.response.model", "gen_ai.request.model")
    provider = first(attributes, "llm.provider", "gen_ai.provider.name", "gen_ai.system", "llm.system")
    described = {
        "model": as_text(step.metadata.get("ls_model_name") or model or first(parameters, "model", "_type")),
        "provider": as_text(step.metadata.get("ls_provider") or str(provider or "").lower()),
        "response_id": as_text(attributes.get("gen_ai.response.id")),
        **request_columns(parameters),
        "unread": _unseen_compaction(step.prompt, attributes),
        "finish_reason": as_text(reason or (items[0].get("finish_reason") if items else None)),
    }
    step.columns = known(described) | _usage(attributes) | columns
    if "finish_reason" in step.columns:
        # Vercel's SDK writes `tool-calls` and `content-filter`.
        step.columns["finish_reason"] = step.columns["finish_reason"].replace("-", "_")


def _unseen_compaction(prompt: list[Message], attributes: Record) -> str | None:
    """Returns an `unread` name if the span says that its history was compacted, and its prompt holds no summary."""
    if str(attributes.get(_COMPACTED)).lower() != "true":
        return None
    has_one = any(message.is_summary or message.server_summary or mentions_summary(message.text) for message in prompt)
    return None if has_one else unread.named("span", [_COMPACTED])


def _doubt(prompt: list[Message], parameters: Record) -> str | None:
    roles = {message.role for message in prompt} - {"system"}
    if roles == {"tool"} and not parameters.get("previous_response_id"):
        # Results alone are sent to a provider that holds the history, which most spans do not say.
        return "part"
    is_unlinked = any(message.role == "tool" and not message.tool_call_id for message in prompt)
    # Its maker logged only each message's role and text.
    return "part" if is_unlinked and not any(message.tool_calls for message in prompt) else None


def _whole_prompt(attributes: Record, events: Events, pool: MessagePool) -> list[Message]:
    """Reads a prompt from one attribute or the span's events, where the limit on attributes cannot thin it out."""
    items = as_list(first(attributes, "gen_ai.input.messages", "gen_ai.prompt")) or [
        _event_message(match[1], fields) for name, fields in events if (match := _MESSAGE_EVENT.fullmatch(name))
    ]
    system = decoded(attributes.get("gen_ai.system_instructions"))
    return pool.messages([{"role": "system", "content": system}, *items] if system and items else items)


def _read_indexed_prompt(step: TraceStep, attributes: Record, pool: MessagePool) -> None:
    indexed = _indexed(attributes, "llm.input_messages.") or _indexed(attributes, "gen_ai.prompt.")
    items = [_message(fields) for fields in indexed.values()]
    is_hidden = any(_HIDDEN in fields.values() for fields in indexed.values())
    # A request that begins as JSON and cannot be parsed was cut by the limit on length, and so may its messages be.
    request = decoded(attributes.get("input.value"))
    is_shortened = isinstance(request, str) and request.startswith('{"')
    has_gaps = list(indexed) != list(range(len(items))) or not all(item.get("role") for item in items)
    if is_hidden:
        items = []
    elif is_shortened:
        step.prompt_held = "part"
    elif items and (step.lost_attributes or has_gaps):
        # A message at the edge of what was dropped may be only half there.
        skipped = int(min(indexed) > 0 or not items[0].get("role"))
        step.prompt_held, step.prompt_offset, items = "part", min(indexed) + skipped, items[skipped:-1]
    step.prompt = pool.messages(items)


def _indexed(attributes: Record, prefix: str) -> dict[int, Record]:
    """Returns the fields of each item of a list that was flattened to keys such as `prefix.3.message.role`."""
    items: dict[int, Record] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix) and (match := _INDEXED.fullmatch(key, len(prefix))):
            items[int(match[1])][match[2]] = value
    return dict(sorted(items.items()))


def _message(fields: Record) -> Record:
    requests = [
        {
            "id": call.get("id"),
            "name": first(call, "function.name", "name"),
            "args": first(call, "function.arguments", "arguments"),
        }
        for call in _indexed(fields, "tool_calls.").values()
    ]
    content = fields.get("content") or list(_indexed(fields, "contents.").values())
    return fields | {"content": content, "tool_calls": requests}


def _event_message(role: str, fields: Record) -> Record:
    body: Any = decoded(first(fields, "gen_ai.event.content", "message", "content"))
    if isinstance(body, dict) and body.keys() & {"content", "message", "tool_calls"}:
        fields = fields | body | as_record(body.get("message"))
        body = fields.get("content")
    elif not (isinstance(body, list) and all(isinstance(block, dict) for block in body)):
        body = first(fields, "message", "content")
    return fields | {"role": role, "content": body, "id": None, "tool_call_id": fields.get("id")}


def _usage(attributes: Record) -> Row:
    def count(*names: str) -> int | None:
        keys = (prefix + name for prefix in ("llm.token_count.", "gen_ai.usage.") for name in names)
        return as_count(first(attributes, *keys))

    read = count("prompt_details.cache_read", "cache_read.input_tokens", "cache_read_input_tokens")
    written = count(
        "prompt_details.cache_write",
        "cache_write.input_tokens",
        "cache_creation.input_tokens",
        "cache_creation_input_tokens",
    )
    return known(
        {
            "input_tokens": count("prompt", "input_tokens", "prompt_tokens"),
            **cache_columns(read, written, count("prompt_details.cache_write_1h")),
            "output_tokens": count("completion", "output_tokens", "completion_tokens"),
            "reasoning_tokens": count("completion_details.reasoning", "reasoning_tokens", "reasoning.output_tokens"),
        }
    )
