"""OTLP's binary form."""

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from rotwatch.sources.adapters.fields import Record


def decode(message: bytes) -> Record:
    """Decodes an export request, or a file's `TracesData`, to the OTLP JSON that `otel.split` reads."""
    try:
        return {"resourceSpans": [], **MessageToDict(TracesData.FromString(message))}
    except DecodeError:
        raise ValueError("it is not a whole OTLP protobuf message of spans") from None


def decode_logs(message: bytes) -> Record:
    try:
        return {"resourceLogs": [], **MessageToDict(LogsData.FromString(message))}
    except DecodeError:
        raise ValueError("it is not a whole OTLP protobuf message of logs") from None
