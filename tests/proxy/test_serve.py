"""`rotwatch serve` tells conversations apart, ends runs, and says what it found."""

import asyncio
import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import aiohttp
import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import rotwatch
from proxy.serving import FIRMS_OF_EACH_RUN, STEPS, clerk, clerks_model, served, until, upstream_of

fetch = build_opener(ProxyHandler({})).open


def fall_back(history):
    return [{"role": "user", "content": "Summary: Error generating summary: timed out"}]


def keep_the_last_step(history):
    return history[:1] + history[-2:]


@pytest.fixture(scope="module")
def model():
    with upstream_of(clerks_model) as url:
        yield url


def play(url, *clerks):
    """All at once, on one pool of connections."""

    async def together():
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(clerk(session, url, **each) for each in clerks))

    asyncio.run(together())


def test_conversations_at_once_come_out_whole_and_apart_with_their_own_findings(model, tmp_path):
    healthy = [{"name": f"firm{number}"} for number in range(48)]
    damaged = [{"name": "lost", "replace": fall_back}, {"name": "cut", "replace": keep_the_last_step}]
    with served(tmp_path, model, "--window", "200000") as server:
        play(server.url, *healthy[:24], *damaged, *healthy[24:])
    db = rotwatch.connect(tmp_path)
    runs = db.sql(FIRMS_OF_EACH_RUN).fetchall()
    assert sorted(row[1:] for row in runs) == sorted((STEPS + 1, [each["name"]]) for each in healthy + damaged)
    firms = {run_id: firm for run_id, _, [firm] in runs}
    errors = db.sql("select distinct run_id, kind from findings where severity = 'error'").fetchall()
    assert {(firms[run_id], kind) for run_id, kind in errors} == {("lost", "summary_fallback"), ("cut", "history_lost")}
    assert db.sql("from checks where stops_gate").fetchall() == []
    assert all(f"run {run_id}: error {kind} at call" in server.log() for run_id, kind in errors)


def test_runs_end_when_idle_and_are_logged_and_counted_while_the_server_goes_on(model, tmp_path):
    with served(tmp_path, model, "--window", "200000", "--idle", "3s") as server:
        assert 'rotwatch_findings_total{kind="summary_fallback",severity="error"} 0.0' in metrics(server)
        play(server.url, {"name": "lost", "replace": fall_back}, {"name": "fine"})
        until(lambda: server.log().count(": finished, 7 model calls") == 2)
        assert {
            'rotwatch_findings_total{kind="summary_fallback",severity="error"} 1.0',
            'rotwatch_runs_total{status="finished"} 2.0',
            "rotwatch_calls_total 14.0",
            "rotwatch_open_runs 0.0",
        } <= metrics(server)


def metrics(server):
    return set(fetch(f"{server.url}/metrics").read().decode().splitlines())


def test_one_header_names_a_run_and_another_ends_it(model, tmp_path):
    with served(tmp_path, model, "--window", "200000") as server:
        play(server.url, *({"name": name, "headers": {"x-rotwatch-run": "both"}} for name in ("one", "two")))
        play(server.url, {"name": "last", "steps": 0, "headers": {"x-rotwatch-run": "both", "x-rotwatch-end": "1"}})
        until(lambda: "(both): finished, 15 model calls, 0 findings" in server.log())


def test_spans_are_received_as_protobuf_and_as_json(tmp_path):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([{"role": "user", "content": "Sent as protobuf"}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": "Heard."}]),
    }
    pairs = [
        {"key": key, "value": {"stringValue": text.replace("protobuf", "JSON")}} for key, text in attributes.items()
    ]
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "startTimeUnixNano": "1700000000000000000", "attributes": pairs}
    export = {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"endTimeUnixNano": "1700000001000000000"}]}]}]}

    with served(tmp_path, None, "--arm", "service") as server:
        address, as_json = f"{server.url}/v1/traces", {"Content-Type": "application/json"}
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(address, compression=Compression.Gzip)))
        provider.get_tracer("test").start_span("chat", attributes=attributes).end()
        assert fetch(Request(address, json.dumps(export).encode(), as_json)).read() == b"{}"
        with pytest.raises(HTTPError, match="400"):
            fetch(Request(address, b"{half", as_json))
    asked = rotwatch.connect(tmp_path).sql(
        "select arm, text from messages join runs using (run_id) where role = 'user'"
    )
    assert sorted(asked.fetchall()) == [("service", "Sent as JSON"), ("service", "Sent as protobuf")]
    assert server.log().count(": finished, 1 model call") == 2
