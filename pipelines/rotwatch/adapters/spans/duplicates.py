"""Finds the model calls that a trace logs more than once."""

from collections import defaultdict

from rotwatch.adapters.spans.steps import Step


def merge_duplicate_calls(calls: list[Step]) -> None:
    """Leaves one `llm` step for each call that a framework, a provider's SDK and a proxy each logged."""
    inner: dict[Step, list[Step]] = defaultdict(list)
    for call in calls:
        if outer := next((step for step in call.ancestors() if step.kind in ("llm", "tool")), None):
            inner[outer].append(call)
    for call in calls:
        answered = [step for step in inner[call] if not step.error]
        if not all(_is_twin(answered[0], step) for step in answered):
            # A span around several calls, with their usage added up.
            call.kind = "agent"
    kept: list[Step] = []
    by_response: dict[str | None, Step] = {}
    for call in (call for call in calls if call.kind == "llm"):
        twin = next((step for step in call.ancestors() if step.kind in ("llm", "tool")), None)
        if twin is None or twin.kind != "llm":
            twin = by_response.get(call.response_id) if call.response_id else None
            if twin and twin.ended_at and twin.ended_at < call.started_at:
                twin = None
            twin = twin or next((step for step in kept[-8:] if _is_twin(step, call)), None)
        if twin is None:
            kept.append(call)
            by_response[call.response_id] = call
        else:
            _absorb(twin, call)


def _is_twin(earlier: Step, later: Step) -> bool:
    """Two instrumentations of one call, neither inside the other. One instrumentation gives its spans one name."""
    if earlier is later or (earlier.response_id and earlier.response_id == later.response_id):
        return True
    counts = [(step.columns.get("input_tokens"), step.columns.get("output_tokens")) for step in (earlier, later)]
    overlap = earlier.ended_at is not None and later.started_at < earlier.ended_at
    return overlap and earlier.name != later.name and counts[0] == counts[1] and None not in counts[0]


def _absorb(call: Step, twin: Step) -> None:
    twin.kind = "chain"
    if twin.error:
        return
    call.columns = twin.columns | call.columns
    call.reply, call.tools = call.reply or twin.reply, call.tools or twin.tools
    if twin.prompt and (not call.prompt or (call.prompt_held == "part" and twin.prompt_held != "part")):
        call.prompt, call.prompt_held, call.prompt_offset = twin.prompt, twin.prompt_held, twin.prompt_offset
