"""Langfuse's exports: a trace with its observations, or rows of observations from its API or a bulk export.

Each observation is turned back into the span that its SDK would have sent.
"""

import re
from collections.abc import Iterator
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_list, as_record, first, known
from rotwatch.sources.adapters.spans import otel
from rotwatch.sources.adapters.spans.langfuse_sdk import PREFIX

SOURCE = "langfuse"
_TYPES = {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
# What the server moves into the metadata of a span that it received.
_OF_THE_SPAN = ("attributes", "resourceAttributes", "scope")
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")

read = otel.read


def recognises(record: Record) -> bool:
    if isinstance(record.get("observations"), list) or "observations" in as_record(record.get("trace")):
        return True
    return str(record.get("type")) in _TYPES and bool(first(record, "traceId", "trace_id"))


def split(record: Record) -> Iterator[tuple[str | None, str, Record]]:
    trace = as_record(record.get("trace")) or record
    observations = as_list(record.get("observations") or trace.get("observations"))
    if "type" in record:
        trace, observations = {}, [record]
    for observation in observations:
        if not isinstance(observation, dict):
            raise ValueError("a trace lists only the ids of its observations, and not the observations")
        yield from otel.split(_span(_snake_case(observation), _snake_case(trace)))


def _snake_case(record: Record) -> Record:
    return {_CAPITAL.sub("_", key).lower(): value for key, value in record.items()}


def _mapping(value: Any) -> Record:
    """Reads a map, which Parquet gives as pairs."""
    return dict(value) if isinstance(value, list) and all(type(item) is tuple for item in value) else as_record(value)


def _span(row: Record, trace: Record) -> Record:
    metadata = _mapping(row.get("metadata"))
    labels = _mapping(trace.get("metadata")) | metadata
    usage = _mapping(row.get("usage_details")) or _mapping(row.get("usage"))
    own = {
        "type": str(row.get("type")).lower(),
        "input": row.get("input"),
        "output": row.get("output"),
        "level": row.get("level"),
        "status_message": row.get("status_message"),
        "metadata": {key: value for key, value in labels.items() if not key.startswith(_OF_THE_SPAN)},
        "model.name": first(row, "model", "provided_model_name"),
        "model.parameters": row.get("model_parameters"),
        "usage_details": usage if usage.get("unit") in (None, "TOKENS") else None,
    }
    attributes = as_record(metadata.get("attributes")) | {
        **{key.removeprefix("attributes."): value for key, value in metadata.items() if key.startswith("attributes.")},
        **known({PREFIX + key: value for key, value in own.items()}),
        **known({"session.id": first(row | known(trace), "session_id")}),
        **known({"gen_ai.tool.definitions": as_list(metadata.get("tools")) or None}),
    }
    # Older SDKs leave it to the user to end an observation, and an event has no end.
    is_open = row.get("type") == "GENERATION" and row.get("output") is None
    return {
        "trace_id": row.get("trace_id") or trace.get("id"),
        "span_id": first(row, "span_id", "id"),
        "parent_span_id": first(row, "parent_observation_id", "parent_span_id"),
        "name": row.get("name"),
        "start_time": row.get("start_time"),
        "end_time": row.get("end_time") or (None if is_open else row.get("start_time")),
        "scope": as_record(metadata.get("scope")),
        "attributes": attributes,
    }
