"""OTLP's binary files, as the real SDK encodes them."""

import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from importing.support import TASK
from rotwatch.sources.adapters.spans import otlp_protobuf
from rotwatch.sources.importing import records
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.opening import store_at


@pytest.fixture(scope="module")
def messages():
    """One trace of two calls, a message for each span."""
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("request"):
        for tokens in (21, 34):
            prompt = json.dumps([{"role": "user", "content": f"{TASK} {tokens}"}])
            attributes = {"gen_ai.input.messages": prompt, "gen_ai.usage.input_tokens": tokens}
            tracer.start_span("chat", attributes=attributes).end()
    return [encode_spans([span]).SerializeToString() for span in exporter.get_finished_spans()]


def framed(messages):
    return b"".join(len(message).to_bytes(4) + message for message in messages)


def packed(messages):
    return [pa.compress(message, "zstd", asbytes=True) for message in messages]


def as_json(messages):
    return [json.dumps(otlp_protobuf.decode(message)).encode() for message in messages]


def read(folder, name, content):
    (folder / name).write_bytes(content)
    store = store_at(folder / "store")
    with open_importer(store, {}) as importer:
        import_paths([folder], importer, store.path)
    segments = store.contents().segments
    tokens = [call["input_tokens"] for segment in segments for call in segment.read("calls").to_pylist()]
    gaps = [run["incomplete"] for segment in segments for run in segment.read("runs").to_pylist()]
    return tokens, any(gaps), " ".join(importer.tally.notes + importer.tally.problems)


LAYOUTS = {
    "one.pb": b"".join,
    "one.pb.gz": lambda messages: gzip.compress(b"".join(messages)),
    "records.binpb": framed,
    "records.binpb.zst": lambda messages: packed([framed(messages)])[0],
    "packed records.json": lambda messages: framed(packed(messages)),
    "packed json.json": lambda messages: framed(packed(as_json(messages))),
    "text after a blank line.json": lambda messages: b"\n" + b"\n".join(as_json(messages)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_calls(tmp_path, messages, name):
    assert read(tmp_path, name, LAYOUTS[name](messages)) == ([21, 34], False, "")


@pytest.mark.parametrize(
    ("write", "tokens", "words"),
    [
        (lambda messages: framed(messages)[:-9], [21, 34], "record 3, the last, is half-written"),
        (lambda messages: framed([messages[0], messages[1][:-9], messages[2]]), [21], "record 2 was left out"),
        (lambda messages: b"".join(messages)[:-9], [], "not a whole OTLP protobuf message"),
    ],
)
def test_a_damaged_file_is_named_and_cannot_pass(tmp_path, messages, write, tokens, words):
    found, is_incomplete, said = read(tmp_path, "spans.pb", write(messages))
    assert (found, is_incomplete) == (tokens, bool(tokens))
    assert words in said


def test_the_limit_holds_for_what_a_record_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_CHARS", 1000)
    assert "over the limit of 1,000 bytes" in read(tmp_path, "spans.pb", framed(packed([b"\n" * 5000])))[2]


@settings(derandomize=True, deadline=None)
@given(st.data())
def test_any_bytes_decode_or_are_refused(messages, data):
    at = data.draw(st.integers(0, len(messages[0])))
    try:
        record = otlp_protobuf.decode(messages[0][:at] + data.draw(st.binary(max_size=4)) + messages[0][at + 1 :])
    except ValueError as error:
        assert "OTLP protobuf" in str(error)
    else:
        assert isinstance(record["resourceSpans"], list)
