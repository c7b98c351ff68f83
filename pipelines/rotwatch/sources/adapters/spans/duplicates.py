"""Finds the model calls that several instrumentors logged."""

import hashlib
import re
from collections import defaultdict
from typing import NamedTuple

from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.trace.message import Message, to_json

_NO_LETTER = re.compile(r"\\[nrt]|[\W_]+")
# Two calls may well give the same reply if it has fewer letters than this.
_DISTINCTIVE_LETTERS = 40
# Servers that number their ids, as in `call_0`, give shorter ones.
_RANDOM_ID_CHARS = 16
# The share of their time that two logs of one call have in common, at least.
_COINCIDING = 0.9


class LoggedCall(NamedTuple):
    """What one span says of a call. The digests are None where it holds no text."""

    instrumentor: str
    start: float
    end: float
    response_id: str | None
    request_id: str | None
    question: str | None
    reply: str | None
    reply_is_distinctive: bool
    input_tokens: int | None
    output_tokens: int | None


def letters(text: str) -> str:
    """Reduces a text to what stays the same however an instrumentor spaced, quoted or escaped it."""
    return _NO_LETTER.sub("", text)


def content_of(message: Message | None) -> str:
    if message is None:
        return ""
    requests = "".join(f"{request['name']}{to_json(request['args'])}" for request in message.requests())
    return letters((message.text or "") + requests)


def digest(text: str) -> str | None:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest() if text else None


def log_of(call: TraceStep) -> LoggedCall:
    reply = content_of(call.reply)
    ids = [str(request["id"]) for request in (call.reply.requests() if call.reply else ())]
    return LoggedCall(
        # Numbered samples have one name.
        call.instrumentor + re.sub(r"\d+", "", call.name),
        call.started_at.timestamp(),
        (call.ended_at or call.started_at).timestamp(),
        call.response_id,
        next((each for each in ids if len(each) >= _RANDOM_ID_CHARS), None),
        digest(content_of(call.prompt[-1])) if call.prompt and call.prompt_offset is None else None,
        digest(reply),
        len(reply) >= _DISTINCTIVE_LETTERS,
        call.columns.get("input_tokens"),
        call.columns.get("output_tokens"),
    )


def _agree(one: object, other: object) -> bool | None:
    return None if one is None or other is None else one == other


def share_an_id(one: LoggedCall, other: LoggedCall) -> bool:
    return bool(_agree(one.response_id, other.response_id) or _agree(one.request_id, other.request_id))


def are_duplicates(one: LoggedCall, other: LoggedCall) -> bool:
    """Whether two spans, neither inside the other, logged one call. An instrumentor logs each call once."""
    shared_time = min(one.end, other.end) - max(one.start, other.start)
    if share_an_id(one, other):
        # A cache gives the same reply again later, ids and all.
        return shared_time >= 0
    # A framework may make up an id, but one that begins like the provider's is the provider's.
    has_other_id = one.response_id and other.response_id and one.response_id[:3] == other.response_id[:3]
    if shared_time <= 0 or has_other_id or one.instrumentor == other.instrumentor:
        return False
    reply, question = _agree(one.reply, other.reply), _agree(one.question, other.question)
    inputs, outputs = _agree(one.input_tokens, other.input_tokens), _agree(one.output_tokens, other.output_tokens)
    if reply is not None:
        return reply and (one.reply_is_distinctive or question is not False)
    if question is not None:
        return question
    coincide = shared_time >= _COINCIDING * (max(one.end, other.end) - min(one.start, other.start))
    return bool(inputs or outputs) or (coincide and outputs is None)


def merge_duplicate_calls(calls: list[TraceStep]) -> None:
    """Leaves one `llm` step for each call that a framework, a provider's SDK and a proxy each logged."""
    logs = {call: log_of(call) for call in calls}
    inner: dict[TraceStep, list[TraceStep]] = defaultdict(list)
    for call in calls:
        if outer := _around(call):
            inner[outer].append(call)
    for call in reversed(calls):
        answered = [step for step in inner[call] if not step.error]
        if answered and not call.columns.keys() & {"model", "input_tokens"}:
            # A span of the user's own that was typed as a call.
            call.kind = "chain"
            if outer := _around(call):
                inner[outer] = [step for step in inner[outer] if step is not call] + inner[call]
        elif any(step.kind == "agent" for step in answered) or not all(
            are_duplicates(logs[answered[0]], logs[step]) for step in answered[1:]
        ):
            # A span around several calls, with their usage added up.
            call.kind = "agent"
    # Each call that is still going on -> the instrumentors that have logged it.
    running: dict[TraceStep, set[str]] = {}
    absorbed_by: dict[TraceStep, TraceStep] = {}
    for call in [call for call in calls if call.kind == "llm"]:
        log = logs[call]
        running = {step: seen for step, seen in running.items() if logs[step].end >= log.start}
        outer = next((step for step in call.ancestors() if step.kind in ("llm", "tool") or step in absorbed_by), None)
        duplicate = absorbed_by.get(outer, outer) if outer and outer.kind != "tool" else None
        duplicate = duplicate or next((step for step in running if share_an_id(logs[step], log)), None)
        free = (step for step, seen in running.items() if log.instrumentor not in seen)
        duplicate = duplicate or next((step for step in free if are_duplicates(logs[step], log)), None)
        if duplicate is None:
            running[call] = {log.instrumentor}
        else:
            running.setdefault(duplicate, set()).add(log.instrumentor)
            absorbed_by[call] = duplicate
            _absorb(duplicate, call)


def _around(call: TraceStep) -> TraceStep | None:
    return next((step for step in call.ancestors() if step.kind in ("llm", "tool")), None)


def _absorb(call: TraceStep, duplicate: TraceStep) -> None:
    duplicate.kind = "chain"
    if duplicate.error:
        return
    counts = [step.columns.get("input_tokens") or 0 for step in (call, duplicate)]
    # Of two counts, the smaller has left out the cached tokens.
    call.columns = duplicate.columns | call.columns | ({"input_tokens": max(counts)} if max(counts) else {})
    call.reply, call.tools = call.reply or duplicate.reply, call.tools or duplicate.tools
    if duplicate.prompt and (not call.prompt or (call.prompt_held == "part" and duplicate.prompt_held != "part")):
        call.prompt, call.prompt_held, call.prompt_offset = (
            duplicate.prompt,
            duplicate.prompt_held,
            duplicate.prompt_offset,
        )
