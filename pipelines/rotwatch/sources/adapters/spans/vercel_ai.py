"""The `ai.*` attributes of Vercel's AI SDK, which version 7 has replaced with the GenAI conventions."""

import re
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, decoded, first, known

# The name is preceded or followed by the user's `functionId`.
_OPERATION = re.compile(r"(?:^|:)ai\.(?:(toolCall)|(?:generate|stream)(?:Text|Object)(\.do\w+)?|embed\w*)\b")


def translate(name: str, attributes: Record) -> Record:
    if attributes.get("gen_ai.operation.name") == "agent_step":
        return {"openinference.span.kind": "wrapper"}
    operation = _OPERATION.search(str(attributes.get("ai.operationId") or name))
    if operation is None:
        return {}
    labels = {
        key.rpartition(".")[2].replace("sessionId", "session_id"): value
        for key, value in attributes.items()
        if key.startswith("ai.telemetry.metadata.")
    }
    translated: Record = {"metadata": as_record(attributes.get("metadata")) | labels}
    if operation[1]:
        tool = {
            "tool.name": attributes.get("ai.toolCall.name"),
            "input.value": first(attributes, "ai.toolCall.args", "ai.toolCall.input"),
        }
        return translated | known(tool) | {"openinference.span.kind": "tool"}
    if not operation[2]:
        # Its prompt and its counts are those of several calls.
        return translated | {"openinference.span.kind": "wrapper", "input.value": None}
    requests = as_list(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
    text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text", "ai.result.object")
    call = {
        "input.value": {"messages": messages(prompt)}
        if (prompt := as_list(attributes.get("ai.prompt.messages")))
        else None,
        "output.value": reply(text, requests) if text or requests else None,
        "gen_ai.tool.definitions": list(map(decoded, as_list(attributes.get("ai.prompt.tools")))) or None,
        "gen_ai.request.model": attributes.get("ai.model.id"),
        "gen_ai.system": attributes.get("ai.model.provider"),
        "llm.finish_reason": attributes.get("ai.response.finishReason"),
    }
    return translated | known(call) | _usage(attributes) | {"openinference.span.kind": "llm"}


def messages(items: list[Any]) -> list[Any]:
    """Converts messages' tool calls and results to the GenAI conventions' form. Other shapes pass unchanged."""
    return [
        item | {"content": list(map(_part, item["content"]))}
        if isinstance(item, dict) and isinstance(item.get("content"), list)
        else item
        for item in items
    ]


def reply(text: Any, requests: list[Any]) -> Record:
    return {"role": "assistant", "content": text or "", "tool_calls": [_request(as_record(each)) for each in requests]}


def _request(part: Record) -> Record:
    arguments = first(part, "input", "args")
    return {"type": "tool_call", "id": part.get("toolCallId"), "name": part.get("toolName"), "arguments": arguments}


def _part(part: Any) -> Any:
    kind = part.get("type") if isinstance(part, dict) else None
    if kind == "tool-call":
        return _request(part)
    if kind != "tool-result":
        return part
    output = part.get("output")
    if not isinstance(output, dict):
        output = {"value": first(part, "result", "output"), "type": "error" if part.get("isError") else "json"}
    return {
        "type": "tool_call_response",
        "id": part.get("toolCallId"),
        "response": first(output, "value", "reason"),
        "is_error": str(output.get("type")).startswith(("error", "execution-denied")),
    }


def _usage(attributes: Record) -> Record:
    def count(*names: str) -> int | None:
        return as_count(first(attributes, *(f"ai.usage.{name}" for name in names)))

    prompt, written = count("inputTokens", "promptTokens"), count("inputTokenDetails.cacheWriteTokens")
    read = count("inputTokenDetails.cacheReadTokens", "cachedInputTokens")
    anthropic = as_record(as_record(attributes.get("ai.response.providerMetadata")).get("anthropic"))
    if anthropic and prompt is not None and count("inputTokenDetails.noCacheTokens") is None:
        # Before version 6, Anthropic's count was passed on as it came, without the cached tokens.
        raw = as_record(anthropic.get("usage"))
        read = read or as_count(anthropic.get("cacheReadInputTokens") or raw.get("cache_read_input_tokens"))
        written = as_count(anthropic.get("cacheCreationInputTokens"))
        prompt += (read or 0) + (written or 0)
    return known(
        {
            "gen_ai.usage.input_tokens": prompt,
            "gen_ai.usage.cache_read.input_tokens": read,
            "gen_ai.usage.cache_write.input_tokens": written,
            "gen_ai.usage.output_tokens": count("outputTokens", "completionTokens"),
            "gen_ai.usage.reasoning_tokens": count("reasoningTokens"),
        }
    )
