"""The `langfuse.*` attributes of Langfuse's SDKs. An observation's input and output are whatever its maker passed."""

import json
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, decoded, first, known
from rotwatch.sources.adapters.payloads import cache_columns, read_usage
from rotwatch.sources.adapters.spans import adk, vercel_ai

PREFIX = "langfuse.observation."
_KINDS = {"generation": "llm", "tool": "tool", "agent": "agent"}
_METADATA = ("langfuse.trace.metadata", f"{PREFIX}metadata")


def translate(name: str, attributes: Record) -> Record:
    own = {key.removeprefix(PREFIX): value for key, value in attributes.items() if key.startswith(PREFIX)}
    if not own:
        return {}
    kind = _KINDS.get(str(own.get("type") or ("generation" if "model.name" in own else "")).lower())
    inputs, output = _parsed(own.get("input")), _parsed(own.get("output"))
    translated: Record = {
        "openinference.span.kind": kind or ("chain" if own.get("type") == "embedding" else None),
        "metadata": as_record(attributes.get("metadata")) | _labels(attributes),
        "input.value": inputs,
        "output.value": output,
        "dialect.error": (own.get("status_message") or "error") if own.get("level") == "ERROR" else None,
    }
    if kind == "llm":
        call = {
            "output.value": _response(output),
            "llm.model_name": first(own, "model.name", "model"),
            "llm.invocation_parameters": own.get("model.parameters"),
            **_usage(as_record(own.get("usage_details"))),
        }
        return known(translated | call) | {"input.value": None} | _request(inputs, output)
    return known(translated)


def _parsed(value: Any) -> Any:
    """Decodes a text that may have been written as JSON once more at each stage."""
    while isinstance(value, str) and value.startswith('"'):
        try:
            value = json.loads(value)
        except ValueError:
            break
    return decoded(value)


def _labels(attributes: Record) -> Record:
    labels: Record = {}
    for prefix in _METADATA:
        labels |= as_record(attributes.get(prefix))
        flattened = ((key, value) for key, value in attributes.items() if key.startswith(f"{prefix}."))
        labels |= {key.removeprefix(f"{prefix}."): _parsed(value) for key, value in flattened}
    return labels


def _request(inputs: Any, output: Any) -> Record:
    request = inputs if isinstance(inputs, dict) else {"messages": inputs}
    if "contents" in request:
        return adk.gemini_call(request, as_record(output))
    history = first(request, "messages", "input", "prompt") or (request if "role" in request else None)
    if isinstance(history, str | dict):
        # This may be the prompt, its last message, what a mask put in its place, or JSON that was cut short.
        return {"input.value": request | {"messages": history}, "dialect.prompt_held": "part"}
    if not any(isinstance(item, dict) for item in as_list(history)):
        return {}
    # The handler for LangChain lists the tools after the messages.
    tools = [item["content"] for item in as_list(history) if _is_tool_schema(item)]
    sent = vercel_ai.messages([item for item in as_list(history) if not _is_tool_schema(item)])
    return {"input.value": request | {"messages": sent, "tools": request.get("tools") or tools}}


def _is_tool_schema(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("role") != "tool" or item.get("tool_call_id"):
        return False
    return isinstance(item.get("content"), dict) and bool(item["content"].keys() & {"function", "name", "type"})


def _response(output: Any) -> Record | None:
    if isinstance(output, list) and any("toolCallId" in as_record(item) for item in output):
        return vercel_ai.reply(None, output)
    if isinstance(output, dict):
        requests = as_list(first(output, "tool_calls", "toolCalls"))
        if any("toolCallId" in as_record(request) for request in requests):
            return vercel_ai.reply(first(output, "content", "text"), requests)
        return {"output": [output]} if output.get("type") == "function_call" else output
    return {"output": output} if output else None


def _usage(details: Record) -> Record:
    """Reads usage in OpenAI's form or Langfuse's, which counts a token once: `input` or `input_cached_tokens`."""
    counts = {key: count for key, value in details.items() if (count := as_count(value))}
    prompt, reply = (sum(count for key, count in counts.items() if word in key) for word in ("input", "output"))
    usage = read_usage(details) if "input" not in details else {}
    if not usage and prompt:
        # Older integrations counted cached tokens under both keys, and only once in the total.
        room = counts.get("total", 0) - counts.get("output", 0)
        cache = {key: count for key, count in counts.items() if "cache" in key}
        written = sum(count for key, count in cache.items() if "creation" in key or "write" in key)
        by_lifetime, for_an_hour = (
            sum(count for key, count in counts.items() if word in key) for word in ("ephemeral", "ephemeral_1h")
        )
        cached = cache_columns(sum(cache.values()) - written, written or by_lifetime, for_an_hour)
        usage = {
            "input_tokens": min(prompt, room) if room >= counts.get("input", 1) else prompt,
            **(cached if cache or by_lifetime else {}),
            "output_tokens": reply or None,
        }
    names = {
        "input_tokens": "prompt",
        "cached_tokens": "prompt_details.cache_read",
        "cache_write_tokens": "prompt_details.cache_write",
        "cache_write_1h_tokens": "prompt_details.cache_write_1h",
        "output_tokens": "completion",
    }
    return {f"llm.token_count.{name}": usage.get(column) for column, name in names.items()}
