"""Turns the bytes of a body into JSON objects: one, or the events of a stream."""

import base64
import json
import struct
import zlib
from collections.abc import Mapping

import pyarrow as pa

from rotwatch.sources.adapters.fields import Record

MAX_BODY_BYTES = 64_000_000
# Stands for the `[DONE]` that closes OpenAI's streams.
DONE: Record = {"type": "[DONE]"}
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}
_GZIP_OR_ZLIB_HEADER = 32 + zlib.MAX_WBITS
_PRELUDE, _CHECKSUM_BYTES = struct.Struct(">III"), 4


def decompressed(headers: Mapping[str, str], body: bytes) -> bytes:
    for encoding in reversed(headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if encoding == "identity" or len(body) > MAX_BODY_BYTES:
            continue
        try:
            body = _inflated(encoding, body, MAX_BODY_BYTES + 1)
        except (OSError, zlib.error):
            raise ValueError(f"the body is not valid {encoding}") from None
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"the body is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    return body


def _inflated(encoding: str, body: bytes, most_bytes: int) -> bytes:
    if encoding in ("gzip", "x-gzip", "deflate"):
        # Unlike Arrow, zlib reads a stream that lacks its trailer, as one does whose client left at the last event.
        return zlib.decompressobj(_GZIP_OR_ZLIB_HEADER).decompress(body, most_bytes)
    if encoding not in _ARROW_CODECS:
        raise ValueError("the body's content-encoding is none of gzip, deflate, br and zstd")
    return bytes(pa.input_stream(pa.py_buffer(body), compression=_ARROW_CODECS[encoding]).read(most_bytes))


def json_object(text: bytes | bytearray) -> Record:
    value = DONE if text.strip() == b"[DONE]" else json.loads(text)
    if not isinstance(value, dict):
        raise ValueError("the body is not a JSON object")
    return value


def is_event_stream(headers: Mapping[str, str], body: bytes) -> bool:
    return "event-stream" in headers.get("content-type", "") or body.startswith((b"data:", b"event:", b":"))


def sent_events(body: bytes) -> list[Record]:
    """Returns the data of server-sent events."""
    events: list[list[bytes]] = [[]]
    for line in body.splitlines():
        if line.startswith(b"data:"):
            events[-1].append(line[5:])
        elif not line:
            events.append([])
    return _objects([b"\n".join(lines) for lines in events])


def amazon_events(body: bytes) -> list[Record]:
    """Returns the payloads of AWS's binary event stream. A frame opens with its length and its headers'."""
    events, at = [], 0
    while at + _PRELUDE.size <= len(body):
        length, headers, _ = _PRELUDE.unpack_from(body, at)
        if length <= _PRELUDE.size or at + length > len(body):
            break
        payload = json_object(body[at + _PRELUDE.size + headers : at + length - _CHECKSUM_BYTES])
        # InvokeModel wraps each of the model's own events once more.
        events.append(json_object(base64.b64decode(payload["bytes"])) if "bytes" in payload else payload)
        at += length
    return events


def json_lines(body: bytes) -> list[Record]:
    try:
        return [json_object(body)]
    except ValueError:
        return _objects(body.split(b"\n"))


def _objects(texts: list[bytes]) -> list[Record]:
    """Parses each text as JSON. Nothing closed the last one, so it may stop anywhere."""
    objects = [json_object(text) for text in texts[:-1] if text.strip()]
    try:
        return [*objects, json_object(texts[-1])]
    except ValueError:
        return objects
