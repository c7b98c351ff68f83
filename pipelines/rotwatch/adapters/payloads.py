"""Reads the request and the response of a model call, as LangChain or a provider's SDK logged them."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from rotwatch.adapters.fields import Record, as_count, as_list, as_record, as_text, first, known
from rotwatch.adapters.langchain.messages import FINISH_KEYS
from rotwatch.adapters.messages import MessagePool, fields_of, merged, read_messages
from rotwatch.trace.schema import Row

_USAGE_KEYS = ("usage_metadata", "usage", "token_usage", "tokenUsage")


def read_prompt(request: Record, pool: MessagePool) -> list[BaseMessage]:
    """The messages that a request sent. Empty if it does not hold them."""
    history = pool.messages(first(request, "messages", "contents", "input", "prompts", "prompt"))
    if history and (system := first(request, "system", "instructions")):
        return pool.messages({"role": "system", "content": system}) + history
    return history


def read_response(response: Record) -> tuple[AIMessage | None, Row]:
    """The reply, and the columns of the `calls` table that the response fills."""
    choice = _innermost(first(response, "generations", "choices", "candidates"))
    if choice:
        items = [first(choice, "message") or {"role": "assistant", "content": _choice_content(choice)}]
    elif "role" in response or "content" in response:
        items = [{"role": "assistant", **response}]
    else:
        output = first(response, "output", "message", "messages")
        if isinstance(output, dict) and output.keys() & {"choices", "generations"}:
            return read_response(output)
        items = [{"role": "assistant", "content": output}] if isinstance(output, str) else as_list(output) or [output]
    parts = [fields_of(item) for item in items]
    replies = [message for part in parts for message in read_messages(part) if isinstance(message, AIMessage)]
    places = [
        parts[0],
        as_record(parts[0].get("response_metadata")),
        as_record(choice.get("generation_info")),
        choice,
        as_record(first(response, "llm_output", "llmOutput")),
        response,
    ]
    reasons = [first(p, *FINISH_KEYS) or as_record(p.get("incomplete_details")).get("reason") for p in places]
    counts = [read_usage(as_record(place.get(key))) for place in places for key in _USAGE_KEYS if key in place]
    counts += [read_usage(place) for place in places if "prompt_eval_count" in place]
    columns = next((usage for usage in counts if usage), {})
    return merged(list(replies)) if replies else None, known(
        columns | {"finish_reason": as_text(next(filter(None, reasons), None))}
    )


def read_usage(usage: Record) -> Row:
    """Token counts, with cached tokens as part of the prompt. Empty if the prompt was not counted."""
    prompt = as_count(
        first(usage, "input_tokens", "prompt_tokens", "promptTokens", "prompt_token_count", "prompt_eval_count")
    )
    # Anthropic counts these apart from `input_tokens`; the others count theirs within it.
    apart = sum(as_count(usage.get(key)) or 0 for key in ("cache_read_input_tokens", "cache_creation_input_tokens"))
    details = as_record(first(usage, "input_token_details", "input_tokens_details", "prompt_tokens_details"))
    within = sum(as_count(details.get(key)) or 0 for key in ("cache_read", "cache_creation", "cached_tokens"))
    output = as_record(first(usage, "output_token_details", "output_tokens_details", "completion_tokens_details"))
    if not (prompt or apart):
        return {}
    replied = first(usage, "output_tokens", "completion_tokens", "completionTokens", "candidates_token_count")
    return known(
        {
            "input_tokens": (prompt or 0) + (0 if within else apart),
            "cached_tokens": within or apart or as_count(usage.get("cached_input_tokens")) or None,
            "output_tokens": as_count(usage.get("eval_count", replied)),
            "reasoning_tokens": as_count(
                usage.get("reasoning_output_tokens", first(output, "reasoning", "reasoning_tokens"))
            ),
        }
    )


def _choice_content(choice: Record) -> Any:
    return choice.get("text") or as_record(choice.get("content")).get("parts")


def _innermost(value: Any) -> Record:
    while isinstance(value, list) and value:
        value = value[0]
    return as_record(value)
