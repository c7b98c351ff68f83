"""Jaeger's JSON, as its query API and its page give it. The spans are OpenTelemetry's in another dress."""

from collections.abc import Iterator
from typing import Any

from rotwatch.sources.adapters.fields import Record, as_list, first
from rotwatch.sources.adapters.spans import otel

SOURCE = "jaeger"
# Tags that stand for a span's own fields. Without them, the attributes can be counted against their limit.
_OWN_FIELDS = ("otel.", "internal.span.", "span.kind", "w3c.")

read = otel.read


def recognises(record: Record) -> bool:
    return "spanID" in record and "traceID" in record


def split(record: Record) -> Iterator[tuple[str | None, str, Record]]:
    tags, start = _pairs(record.get("tags")), _microseconds(record, record.get("startTime"))
    parents = [link for link in as_list(record.get("references")) if link.get("traceID") == record["traceID"]]
    parents.sort(key=lambda link: link.get("refType") != "CHILD_OF")
    has_failed = str(tags.pop("error", None)).lower() == "true"
    logs = [_pairs(log.get("fields")) for log in as_list(record.get("logs"))]
    yield from otel.split(
        {
            "trace_id": record["traceID"],
            "span_id": record["spanID"],
            "parent_span_id": parents[0]["spanID"] if parents else record.get("parentSpanID"),
            "name": record.get("operationName"),
            "start_time": start * 1000,
            "end_time": (start + _microseconds(record, record.get("duration") or 0)) * 1000,
            "attributes": {key: value for key, value in tags.items() if not key.startswith(_OWN_FIELDS)},
            "dropped_attributes": tags.get("otel.dropped_attributes_count"),
            "scope": {"name": first(tags, "otel.scope.name", "otel.library.name")},
            "status": {
                "code": "ERROR" if has_failed else tags.get("otel.status_code"),
                "message": tags.get("otel.status_description"),
            },
            "events": [{"name": fields.get("event"), "attributes": fields} for fields in logs],
        }
    )


def _microseconds(record: Record, value: Any) -> int:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"span {record['spanID']} has {value!r:.40} for a time in microseconds") from None


def _pairs(tags: object) -> Record:
    return {tag["key"]: tag.get("value") for tag in as_list(tags)}
