"""Traces LangChain with the real OpenInference instrumentor, into a file."""

import json
from contextlib import contextmanager, nullcontext

from google.protobuf.json_format import MessageToDict
from openinference.instrumentation import using_metadata
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter


@contextmanager
def openinference(path, max_attributes=None, console=False, under_one_span=False, **metadata):
    """Writes OTLP JSON, or with `console` what the SDK's console exporter prints."""
    exporter = InMemorySpanExporter()
    provider = TracerProvider(span_limits=SpanLimits(max_span_attributes=max_attributes), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    around = provider.get_tracer("app").start_as_current_span("request") if under_one_span else nullcontext()
    try:
        with using_metadata(metadata), around:
            yield
    finally:
        LangChainInstrumentor().uninstrument()
    spans = exporter.get_finished_spans()
    lines = [span.to_json() for span in spans] if console else [json.dumps(MessageToDict(encode_spans(spans)))]
    path.write_text("\n".join(lines) + "\n")
