"""Binary OTLP files: one protobuf message, or the records of the collector's file exporter, each after its length."""

import re
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from rotwatch.errors import RotwatchError

_ZSTD = b"\x28\xb5\x2f\xfd"
# A message opens with the byte of a line break, and soon has a tag that no JSON text holds.
_ONE_MESSAGE = re.compile(rb"\n[^\x12]*\x12")
# With compression on, the collector puts a length before JSON too.
_RECORDS = re.compile(rb"[\x00-\x08]...(?:\n|" + re.escape(_ZSTD) + rb'|\{")', re.DOTALL)
_LENGTH_BYTES = 4


def is_binary(opening: bytes) -> bool:
    return bool(_ONE_MESSAGE.match(opening) or _RECORDS.match(opening))


def messages(file: IO[bytes], limit: int) -> Iterator[bytes | None]:
    """Yields each message, unpacked, and last None if the file stops in the middle of one."""
    prefix = file.read(_LENGTH_BYTES)
    if prefix.startswith(b"\n"):
        yield _within(limit, prefix + file.read(limit))
        return
    while prefix:
        length = int.from_bytes(prefix)
        message = _within(limit, file.read(min(length, limit + 1)))
        if len(prefix) < _LENGTH_BYTES or len(message) < length:
            yield None
            return
        if message.startswith(_ZSTD):
            message = _within(limit, pa.input_stream(pa.py_buffer(message), compression="zstd").read(limit + 1))
        yield message
        prefix = file.read(_LENGTH_BYTES)


def _within(limit: int, message: bytes) -> bytes:
    if len(message) > limit:
        raise RotwatchError(f"it holds a message over the limit of {limit:,} bytes. Export it in smaller batches.")
    return message
