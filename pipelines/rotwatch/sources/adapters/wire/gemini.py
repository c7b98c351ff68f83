"""Gemini's generateContent, on Google's own API and on Vertex."""

from itertools import groupby

from rotwatch.sources.adapters.content import server_columns
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, first, known
from rotwatch.sources.adapters.messages import merged, read_messages, request_id
from rotwatch.sources.adapters.payloads import cache_columns
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message, to_json

FIELDS = {"contents", "model", "tools", "labels", "store"} | {
    spelling
    for field in (
        "systemInstruction",
        "generationConfig",
        "toolConfig",
        "safetySettings",
        "cachedContent",
        "serviceTier",
    )
    for spelling in (field, "".join(f"_{char.lower()}" if char.isupper() else char for char in field))
}


def prompt(request: Record) -> list[Message]:
    contents = request.get("contents") or []
    turns = [
        {"role": turn.get("role") or "user", "parts": turn.get("parts")}
        for turn in as_list(contents) or [contents]
        if turn
    ]
    if turns and (system := first(request, "systemInstruction", "system_instruction")):
        turns.insert(0, {"role": "system", "parts": as_record(system).get("parts", system)})
    messages: list[Message] = []
    waiting: list[Record] = []
    # A chat keeps a streamed reply as a turn for each chunk.
    parts = (message for turn in turns for message in read_messages(turn))
    for is_reply, group in groupby(parts, lambda part: part.role == "assistant"):
        if is_reply:
            messages.append(_with_ids(merged(list(group))))
            waiting = messages[-1].requests()
        else:
            messages += [_answering(waiting, message) if message.role == "tool" else message for message in group]
    return messages


def is_last(event: Record) -> bool:
    return bool(_candidate(event).get("finishReason") and event.get("usageMetadata"))


def reply(response: Record) -> Reply:
    candidate, usage = _candidate(response), as_record(response.get("usageMetadata"))
    parts = as_record(candidate.get("content")).get("parts")
    written, thought = (as_count(usage.get(key)) for key in ("candidatesTokenCount", "thoughtsTokenCount"))
    columns = {
        "input_tokens": as_count(usage.get("promptTokenCount")),
        **cache_columns(as_count(usage.get("cachedContentTokenCount")), None),
        "output_tokens": (written or 0) + (thought or 0) or None,
        "reasoning_tokens": thought,
        "finish_reason": as_text(
            candidate.get("finishReason") or as_record(response.get("promptFeedback")).get("blockReason")
        ),
        "response_id": as_text(response.get("responseId")),
    }
    message = _with_ids(read_messages({"role": "model", "parts": parts})[-1])
    return Reply(message, known(columns) | server_columns([], candidate))


def assembled(events: list[Record]) -> tuple[Record, bool]:
    candidates = list(map(_candidate, events))
    parts = [part for each in candidates for part in as_list(as_record(each.get("content")).get("parts"))]
    candidate = {key: value for each in candidates for key, value in each.items()} | {"content": {"parts": parts}}
    response = {key: value for event in events for key, value in event.items()} | {"candidates": [candidate]}
    return response, bool(candidate.get("finishReason") or response.get("promptFeedback"))


def _candidate(response: Record) -> Record:
    return next((each for each in as_list(response.get("candidates")) if not each.get("index")), {})


def _with_ids(reply: Message) -> Message:
    """Names each tool request by what it asks, since it may have no id, and clients drop or replace ids."""
    requests = [each | {"id": request_id(at, each["name"], each["args"])} for at, each in enumerate(reply.requests())]
    return reply._replace(tool_calls=to_json(requests) if requests else None)


def _answering(waiting: list[Record], result: Message) -> Message:
    """Links a result to the first waiting request of its tool's name, or else to the next in turn."""
    if not waiting:
        return result
    request = max(waiting, key=lambda each: each["name"] == result.tool_call_id)
    waiting.remove(request)
    return result._replace(tool_call_id=request["id"])
