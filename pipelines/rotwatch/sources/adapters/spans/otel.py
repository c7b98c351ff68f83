"""OpenTelemetry's spans: OTLP JSON, or a list of spans as an SDK or a backend writes them."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from rotwatch.sources.adapters.fields import (
    Record,
    as_count,
    as_list,
    as_record,
    as_text,
    as_time,
    decoded,
    first,
    known,
)
from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.run_tree import outcome_of
from rotwatch.sources.adapters.spans import adk, langfuse_sdk, vercel_ai
from rotwatch.sources.adapters.spans.otel_calls import read_call
from rotwatch.sources.adapters.spans.steps import TraceStep, chain_inputs, summary_state, tool_message

SOURCE = "opentelemetry"
_DEFAULT_ATTRIBUTE_LIMIT = 128
_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_LOG_ENVELOPES = ("resourceLogs", "resource_logs")
# Marks the span that stands for a log event, and the step that it is read as.
_LOGGED = "log event"
_LOG_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "observed_time_unix_nano")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")
_KEPT_WHOLE = ("metadata", "value", "parameters", "schema", "arguments", "llm_request", "llm_response", "_args")
_WHOLE_FAMILIES = (langfuse_sdk.PREFIX, "ai.response.", "ai.toolCall.")
# Where spans do not name their instrumentor, the families of their attributes tell one from another.
_CONVENTIONS = {"gen_ai", "llm", "openinference", "traceloop", "langsmith", "langfuse", "logfire", "ai"}
# Each gives the standard attributes that its own stand for, and None for any to be ignored. A later one outranks.
# No standard has `dialect.error` or `dialect.prompt_held`.
_DIALECTS = (langfuse_sdk, vercel_ai, adk)
_KINDS = {
    "wrapper": "wrapper",
    **dict.fromkeys(("llm", "chat", "text_completion", "generate_content", "completion"), "llm"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
}


def recognises(record: Record) -> bool:
    return any(key in record for key in _ENVELOPES + _LOG_ENVELOPES) or all(_ids(record))


def split(record: Record) -> Iterator[tuple[str | None, str, Record]]:
    """Yields the trace's id, the span's id and the span, for each span in a record."""
    spans = [record] if all(_ids(record)) else []
    for resource in as_list(first(record, *_ENVELOPES)):
        for scope in as_list(first(resource, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")):
            spans += [{"scope": scope.get("scope"), **span} for span in as_list(scope.get("spans"))]
    spans += _logged_messages(record)
    for span in spans:
        trace, identity = _ids(span)
        if trace is None or identity is None:
            raise ValueError("a span has no trace id or no span id")
        yield trace, identity, span


def _logged_messages(record: Record) -> Iterator[Record]:
    """Gives each GenAI log event as a span inside that of its call. Its id sorts by time, and is the same if resent."""
    events = (
        event
        for resource in as_list(first(record, *_LOG_ENVELOPES))
        for scope in as_list(first(resource, "scopeLogs", "scope_logs"))
        for event in as_list(first(scope, "logRecords", "log_records"))
    )
    for place, event in enumerate(events):
        attributes, (trace, span) = _attributes(event), _ids(event)
        name = str(first(event, "eventName", "event_name") or attributes.get("event.name"))
        time = first(known({key: int(event[key]) or None for key in _LOG_TIMES if event.get(key)}), *_LOG_TIMES)
        if name.startswith("gen_ai.") and trace and span and time:
            yield {
                "traceId": trace,
                "spanId": f"{span}-{time:020}-{place:06}",
                "parentSpanId": span,
                "startTimeUnixNano": time,
                _LOGGED: [name, attributes | as_record(_value(event.get("body")))],
            }


def read(spans: Iterable[Record], pool: MessagePool) -> tuple[list[TraceStep], Record]:
    """Returns a trace's steps, and labels for its run."""
    return with_nodes([read_span(span, pool) for span in spans]), {}


def with_nodes(steps: list[TraceStep]) -> list[TraceStep]:
    """Marks the nodes of LangGraph's graphs among a trace's steps, and gives each call its logged messages."""
    steps = _with_logged_messages(steps)
    # A node's metadata is inherited by all that runs inside it, which may have the node's name.
    places = {step.id: step.metadata.get("langgraph_checkpoint_ns") for step in steps}
    for step in steps:
        is_named = step.kind != "llm" and step.name == step.metadata.get("langgraph_node")
        if is_named and places[step.id] != places.get(step.parent_id or "", ""):
            step.kind = "node"
    return steps


def _with_logged_messages(steps: list[TraceStep]) -> list[TraceStep]:
    logged: dict[str | None, list[TraceStep]] = defaultdict(list)
    for event in sorted((step for step in steps if step.kind == _LOGGED), key=lambda step: step.id):
        logged[event.parent_id].append(event)
    for call in steps:
        if events := logged.get(call.id):
            # Unless content is captured, the events have only roles.
            prompt = [message for event in events for message in event.prompt]
            if not call.prompt and any(message.text for message in prompt):
                call.prompt = prompt
            call.reply = call.reply or next((event.reply for event in events if event.reply), None)
            call.tools = call.tools or next((event.tools for event in events if event.tools), None)
    return [step for step in steps if step.kind != _LOGGED]


def _ids(span: Record) -> tuple[str | None, str | None]:
    fields = span | as_record(first(span, "context", "spanContext"))
    trace = _hex(first(fields, "traceId", "trace_id", "context.trace_id"))
    return trace, _hex(first(fields, "spanId", "span_id", "context.span_id", *(["id"] if "attributes" in span else [])))


def _hex(identity: Any) -> str | None:
    """Returns an id in hexadecimal, also where protobuf's own JSON writer made it base64."""
    text = str(identity or "")
    return (base64.b64decode(text).hex() if _BASE64_ID.fullmatch(text) else text.lower().removeprefix("0x")) or None


def _attributes(holder: Record) -> Record:
    attributes = decoded(holder.get("attributes"))
    if isinstance(attributes, list):
        return {pair["key"]: _value(pair.get("value")) for pair in attributes}
    columns = {key.removeprefix("attributes."): value for key, value in holder.items() if key.startswith("attributes.")}
    return _flattened(as_record(attributes) | columns)


def _flattened(attributes: Record, prefix: str = "") -> Record:
    """Flattens attributes that Phoenix has nested at their dots."""
    flat: Record = {}
    for key, value in attributes.items():
        name = prefix + key
        if isinstance(value, list) and name.startswith("llm.") and all(isinstance(item, dict) for item in value):
            value = {str(index): item for index, item in enumerate(value)}
        is_whole = name.endswith(_KEPT_WHOLE) or name.startswith(_WHOLE_FAMILIES)
        if isinstance(value, dict) and not is_whole:
            flat |= _flattened(value, f"{name}.")
        elif value is not None:
            flat[name] = value
    return flat


def _value(value: Any) -> Any:
    """Unwraps an OTLP value from the object that names its type."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [_value(item) for item in as_list(as_record(inner).get("values"))]
    if kind.startswith("kvlist"):
        return _attributes({"attributes": as_list(as_record(inner).get("values"))})
    return inner


def read_span(span: Record, pool: MessagePool) -> TraceStep:
    attributes = own = _attributes(span)
    for dialect in _DIALECTS:
        attributes = known(attributes | dialect.translate(str(span.get("name")), attributes))
    identity = str(_ids(span)[1])
    started_at = as_time(first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
    if started_at is None:
        raise ValueError(f"span {identity} has no start time")
    parent = first(span, "parentSpanId", "parent_span_id", "parent_id", "parentId")
    labels = {key.replace(".", "_"): value for key, value in attributes.items() if key.startswith("rotwatch.")}
    if thread := attributes.get("gen_ai.conversation.id"):
        labels["thread_id"] = thread
    if session := attributes.get("session.id"):
        labels["session_id"] = session
    step = TraceStep(
        id=identity,
        parent_id=_hex(parent or as_record(span.get("parentSpanContext")).get("spanId")),
        kind=_kind(span, attributes),
        name=str(first(attributes, "gen_ai.agent.name") or span.get("name") or ""),
        started_at=started_at,
        ended_at=as_time(first(span, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")),
        error=_error(span) or as_text(attributes.get("dialect.error")),
        metadata=as_record(attributes.get("metadata")) | labels,
    )
    inputs, output = decoded(attributes.get("input.value")), decoded(attributes.get("output.value"))
    if _LOGGED in span:
        step.kind = _LOGGED
        read_call(step, {}, [tuple(span[_LOGGED])], pool)
    elif step.kind == "llm":
        step.name = str(span.get("name") or "")
        scope = as_record(first(span, "scope", "instrumentation_scope", "instrumentationScope")).get("name")
        step.instrumentor = f"{scope} {sorted({key.partition('.')[0] for key in own} & _CONVENTIONS)}"
        events = [
            (str(event.get("name")), _attributes(event)) for event in as_list(first(span, "events", "span_events"))
        ]
        dropped = as_count(first(span, "droppedAttributesCount", "dropped_attributes_count", "dropped_attributes"))
        # Not every exporter says how many attributes were dropped.
        step.lost_attributes = bool(dropped) or len(own) == _DEFAULT_ATTRIBUTE_LIMIT
        read_call(step, attributes, events, pool)
    elif step.kind == "tool":
        result = tool_message(output, pool)
        step.name = str(first(attributes, "tool.name", "gen_ai.tool.name") or step.name)
        step.inputs, step.output = inputs, result or attributes.get("output.value")
        step.tool_call_id = result.tool_call_id if result else None
    else:
        step.inputs = chain_inputs(inputs, pool, is_root=step.parent_id is None)
        # OpenInference writes an update of a single text as that text, without its key.
        step.outcome = outcome_of(step.name, {"jump_to": output} if isinstance(output, str) else output, pool.messages)
        for command in as_list(output):
            step.output = summary_state(as_record(as_record(command).get("update")), pool) or step.output
    return step


def _kind(span: Record, attributes: Record) -> str:
    named = first(attributes, "openinference.span.kind", "gen_ai.operation.name", "llm.request.type")
    if named := named or span.get("span_kind") or attributes.get("traceloop.span.kind"):
        return _KINDS.get(str(named).lower(), "chain")
    # The attribute limit may have taken the kind.
    marks = ("llm.input_messages.", "llm.token_count.", "gen_ai.prompt", "gen_ai.input.", "gen_ai.usage.")
    return "llm" if any(key.startswith(marks) for key in attributes) else "chain"


def _error(span: Record) -> str | None:
    status = as_record(span.get("status")) or span
    code = str(first(status, "code", "status_code", "status")).upper()
    if code != "2" and not code.endswith("ERROR"):
        return None
    message = as_text(first(status, "message", "description", "status_message")) or ""
    return message.partition("Traceback (most")[0].strip() or "error"
