"""Reads the request and the response of a model call, as LangChain or a provider's SDK logged them."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from rotwatch.sources.adapters.content import server_columns
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.messages import MessagePool, fields_of, merged, read_messages, shown
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row

_USAGE_KEYS = ("usage_metadata", "usageMetadata", "usage", "token_usage", "tokenUsage")
_CAPITAL = re.compile("[A-Z]")
_FOR_AN_HOUR = "ephemeral_1h_input_tokens"
_FINISH_KEYS = ("finish_reason", "done_reason", "stop_reason", "stopReason", "finishReason")
# ChatOllama shows `num_ctx` only in its repr.
_WINDOW_IN_REPR = re.compile(r"_ctx=(?:(?<=[( ]num_ctx=)|(?<=[( ]n_ctx=))(\d+)[,)]")
_PROFILE_IN_REPR = re.compile(r"profile=\{[^{}]*?'max_input_tokens': (\d+)")


def request_columns(parameters: Record, model_repr: str | None = None) -> Row:
    """Reads a call's window and history from its settings and the repr of the LangChain model that sent it."""
    options = parameters.get("options")
    window = (options if isinstance(options, dict) else parameters).get("num_ctx")
    columns = _windows_in(model_repr or "") | ({"model_window": window} if isinstance(window, int) else {})
    columns |= {key: str(parameters[key]) for key in ("truncation", "previous_response_id") if parameters.get(key)}
    if previous := as_text(as_record(parameters.get("thread")).get("previous_message_id")):
        # Anthropic's threads keep the system prompt and the tools too.
        columns |= {"previous_response_id": previous, "inherits_setup": True}
    # The provider holds the history of a stored conversation.
    return columns | {"prompt_held": "part"} if parameters.get("conversation") else columns


@lru_cache(maxsize=16)
def _windows_in(text: str) -> Row:
    matches = {"model_window": _WINDOW_IN_REPR.search(text), "profile_window": _PROFILE_IN_REPR.search(text)}
    return {column: int(match[1]) for column, match in matches.items() if match}


def finish_reason(details: Record) -> str | None:
    return as_text(first(details, *_FINISH_KEYS) or as_record(details.get("incomplete_details")).get("reason"))


def read_prompt(request: Record, pool: MessagePool) -> list[Message]:
    """Returns the messages that a request sent, or none if it does not hold them."""
    history = pool.messages(shown(first(request, "messages", "contents", "input", "prompts", "prompt")))
    if history and (system := first(request, "system", "instructions")):
        return pool.messages({"role": "system", "content": system}) + history
    return history


def read_response(response: Record) -> tuple[Message | None, Row]:
    """Returns the reply, and the columns of the `calls` table that the response fills."""
    response = fields_of(response)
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
        # Bedrock's Converse puts the message one level down.
        items = [as_record(output).get("message")] if as_record(output).keys() == {"message"} else items
    parts = [fields_of(item) for item in items]
    replies = [message for part in parts for message in read_messages(part) if message.role == "assistant"]
    places = [
        parts[0],
        as_record(parts[0].get("response_metadata")),
        as_record(choice.get("generation_info")),
        choice,
        as_record(first(response, "llm_output", "llmOutput")),
        response,
    ]
    columns = _usage_in(places)
    details = {key: value for place in reversed(places) for key, value in place.items() if value}
    columns |= server_columns([*parts, *(block for part in parts for block in as_list(part.get("content")))], details)
    described = {
        "finish_reason": next(filter(None, map(finish_reason, places)), None),
        "response_id": as_text(response.get("id") or places[1].get("id")),
        "truncation": as_text(details.get("truncation")),
    }
    return merged(replies) if replies else None, columns | known(described)


def _usage_in(places: list[Record]) -> Row:
    """Reads the first count among the parts of a response. A framework may keep the provider's own in a field."""
    inner = [as_record(place.get(key)) for place in places for key in ("response_metadata", "raw", "additional_kwargs")]
    named = [as_record(place.get(key)) for place in places + inner for key in _USAGE_KEYS if key in place]
    bare = [place for place in places + inner if place.keys() & {"prompt_eval_count", "prompt_tokens"}]
    return next(filter(None, map(read_usage, named + bare)), {})


def _in_snake_case(fields: Record) -> Record:
    return {_CAPITAL.sub(lambda match: f"_{match[0].lower()}", str(key)): value for key, value in fields.items()}


def read_usage(usage: Record) -> Row:
    """Reads token counts, with cached tokens as part of the prompt. Empty if the prompt was not counted."""
    # Bedrock's `cacheWriteInputTokens` is counted as Anthropic's is, and not as Codex's field of that name.
    usage = _in_snake_case(usage) | known({"cache_creation_input_tokens": usage.get("cacheWriteInputTokens")})
    prompt = as_count(first(usage, "input_tokens", "prompt_tokens", "prompt_token_count", "prompt_eval_count"))
    # Anthropic counts these apart from `input_tokens`; the others count theirs within it.
    read, written = (as_count(usage.get(key)) for key in ("cache_read_input_tokens", "cache_creation_input_tokens"))
    apart = (read or 0) + (written or 0)
    within = cache_in_details(
        _in_snake_case(as_record(first(usage, "input_token_details", "input_tokens_details", "prompt_tokens_details")))
    )
    if read is None:
        read = as_count(first(usage, "cached_input_tokens", "prompt_cache_hit_tokens", "cached_content_token_count"))
    written = as_count(usage.get("cache_write_input_tokens")) if written is None else written
    for_an_hour = as_count(as_record(usage.get("cache_creation")).get(_FOR_AN_HOUR))
    # LiteLLM gives both forms, and counts the cache within the prompt.
    is_within = any(within.values()) or ("prompt_tokens_details" in usage and (prompt or 0) >= apart)
    cache = cache_columns(read, written, for_an_hour)
    cache = within | cache | {name: count for name, count in within.items() if count}
    output = as_record(first(usage, "output_token_details", "output_tokens_details", "completion_tokens_details"))
    if not (prompt or apart):
        return {}
    replied = as_count(first(usage, "eval_count", "output_tokens", "completion_tokens", "candidates_token_count"))
    reasoning = as_count(usage.get("reasoning_output_tokens", first(output, "reasoning", "reasoning_tokens")))
    if thoughts := as_count(usage.get("thoughts_token_count")):
        # Gemini counts its thinking apart from its reply.
        replied, reasoning = (replied or 0) + thoughts, thoughts
    return known(
        {
            "input_tokens": (prompt or 0) + (0 if is_within else apart),
            **cache,
            "output_tokens": replied,
            "reasoning_tokens": reasoning,
        }
    ) | compaction_usage(usage)


def compaction_usage(usage: Record) -> Row:
    """Gives the counts of the summaries that Anthropic's server wrote in a call, which the call's own leave out."""
    steps = [as_record(step) for step in as_list(usage.get("iterations"))]
    counts = [read_usage(step | {"iterations": None}) for step in steps if step.get("type") == "compaction"]
    return {"compaction_usage": to_json(sum(map(Counter, counts), Counter()))} if counts else {}


def cache_columns(read: int | None, written: int | None, for_an_hour: int | None = None) -> Row:
    """Gives the columns of `calls` for what was read from a cache and written to it. Empty if neither was reported."""
    if read is None and written is None:
        return {}
    columns = {"cached_tokens": read or 0, "cache_write_tokens": written or 0}
    return columns | ({"cache_write_1h_tokens": for_an_hour} if for_an_hour else {})


def cache_in_details(details: Record) -> Row:
    """Reads the cache columns from the details of a prompt's count, in LangChain's form or OpenAI's."""

    def count(*endings: str) -> int | None:
        # LangChain puts the service tier in front, as in `flex_cache_read`.
        found = [as_count(value) for key, value in details.items() if key.endswith(endings)]
        return max((each for each in found if each is not None), default=None)

    if not details:
        return {}
    for_an_hour = count(_FOR_AN_HOUR)
    by_lifetime = (count("ephemeral_5m_input_tokens") or 0) + (for_an_hour or 0)
    return cache_columns(
        count("cache_read", "cached_tokens", "cache_read_tokens"),
        by_lifetime or count("cache_creation", "cache_creation_tokens", "cache_write_tokens"),
        for_an_hour,
    )


def _choice_content(choice: Record) -> Any:
    return choice.get("text") or as_record(choice.get("content")).get("parts")


def _innermost(value: Any) -> Record:
    while isinstance(value, list) and value:
        value = value[0]
    return as_record(value)
