"""Turns the bytes of a body into JSON objects: one, or the events of a stream."""

import json
from collections.abc import Mapping

import pyarrow as pa

from rotwatch.adapters.fields import Record

MAX_BODY_BYTES = 64_000_000
# Stands for the `[DONE]` that closes OpenAI's streams.
DONE: Record = {"type": "[DONE]"}
# Arrow's gzip also reads the zlib format, which HTTP calls deflate.
_CODECS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "br": "brotli", "zstd": "zstd"}


def decompressed(headers: Mapping[str, str], body: bytes) -> bytes:
    for encoding in reversed(headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if encoding == "identity" or len(body) > MAX_BODY_BYTES:
            continue
        if encoding not in _CODECS:
            raise ValueError("the body's content-encoding is none of gzip, deflate, br and zstd")
        try:
            body = pa.input_stream(pa.py_buffer(body), compression=_CODECS[encoding]).read(MAX_BODY_BYTES + 1)
        except OSError:
            raise ValueError(f"the body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"the body is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    return body


def json_object(text: bytes | bytearray) -> Record:
    value = DONE if text.strip() == b"[DONE]" else json.loads(text)
    if not isinstance(value, dict):
        raise ValueError("the body is not a JSON object")
    return value


def is_event_stream(headers: Mapping[str, str], body: bytes) -> bool:
    return "event-stream" in headers.get("content-type", "") or body.startswith((b"data:", b"event:", b":"))


def sent_events(body: bytes) -> list[Record]:
    """The data of server-sent events."""
    events: list[list[bytes]] = [[]]
    for line in body.splitlines():
        if line.startswith(b"data:"):
            events[-1].append(line[5:])
        elif not line:
            events.append([])
    return _objects([b"\n".join(lines) for lines in events])


def json_lines(body: bytes) -> list[Record]:
    try:
        return [json_object(body)]
    except ValueError:
        return _objects(body.split(b"\n"))


def _objects(texts: list[bytes]) -> list[Record]:
    """Nothing closed the last text, so it may stop anywhere."""
    objects = [json_object(text) for text in texts[:-1] if text.strip()]
    try:
        return [*objects, json_object(texts[-1])]
    except ValueError:
        return objects
