"""Bedrock's Converse API."""

from collections import defaultdict

from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import cache_columns
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

FIELDS = {
    *("messages", "system", "toolConfig", "inferenceConfig", "guardrailConfig", "outputConfig", "performanceConfig"),
    *("additionalModelResponseFieldPaths", "requestMetadata", "serviceTier"),
}


def prompt(request: Record) -> list[Message]:
    turns = as_list(request.get("messages"))
    if turns and request.get("system"):
        turns = [{"role": "system", "content": request["system"]}, *turns]
    return [message for turn in turns for message in read_messages(turn)]


def is_last(event: Record) -> bool:
    return "usage" in event


def reply(response: Record) -> Reply:
    usage = as_record(response.get("usage"))
    read, written = (as_count(usage.get(key)) for key in ("cacheReadInputTokens", "cacheWriteInputTokens"))
    by_lifetime = {
        part.get("ttl"): part.get("inputTokens") for part in map(as_record, as_list(usage.get("cacheDetails")))
    }
    columns = {
        # Bedrock counts the cached tokens apart.
        "input_tokens": (as_count(usage.get("inputTokens")) or 0) + (read or 0) + (written or 0) or None,
        **cache_columns(read, written, as_count(by_lifetime.get("1h"))),
        "output_tokens": as_count(usage.get("outputTokens")),
        "finish_reason": as_text(response.get("stopReason")),
    }
    return Reply(read_messages(response["output"]["message"] | {"role": "assistant"})[-1], known(columns))


def assembled(events: list[Record]) -> tuple[Record, bool]:
    starts: dict[int, Record] = {}
    pieces: dict[int, list[str]] = defaultdict(list)
    response: Record = {}
    for event in events:
        at, delta = event.get("contentBlockIndex", 0), as_record(event.get("delta"))
        if "reasoningContent" in delta:
            starts[at] = {"reasoningContent": {}}
        starts |= {at: event["start"]} if event.get("start") else {}
        if delta:
            inner = as_record(delta.get("toolUse") or delta.get("reasoningContent")) or delta
            pieces[at].append(inner.get("input") or inner.get("text") or "")
        response |= {key: event[key] for key in ("stopReason", "usage") if key in event}
    blocks = [_block(starts.get(at, {}), "".join(pieces[at])) for at in sorted(starts.keys() | pieces.keys())]
    return response | {"output": {"message": {"content": blocks}}}, "stopReason" in response


def _block(start: Record, text: str) -> Record:
    if "toolUse" in start:
        return {"toolUse": start["toolUse"] | {"input": text}}
    return {"reasoningContent": {"reasoningText": {"text": text}}} if "reasoningContent" in start else {"text": text}
