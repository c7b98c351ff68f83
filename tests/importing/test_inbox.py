"""Spans that arrive a request at a time, as the real SDK encodes them."""

import json
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Status, StatusCode, set_span_in_context

from importing.support import TASK
from importing.test_spans import chat, exchange, said
from rotwatch.sources.importing import inbox as inbox_module
from rotwatch.sources.importing.inbox import KEPT_SECONDS, SpanInbox
from rotwatch.sources.importing.spool import Spool
from rotwatch.trace.opening import store_at
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.store import Store

PROTOBUF = "application/x-protobuf"
SECRET = "sk-invented-0123456789"


def loop(under_a_root=True, task=TASK, calls=3, scope="app", page=0, **more):
    provider = TracerProvider(shutdown_on_exit=False)
    tracer, history, spans = provider.get_tracer(scope), [said("user", task)], []
    start = (1_800_000_000 + page) * 10**9
    root = tracer.start_span("request", start_time=start)
    for number in range(calls):
        attributes = chat(number, history, exchange(page + number)[0])["attributes"] | more
        context, begin = set_span_in_context(root) if under_a_root else None, start + (10 * number + 1) * 10**9
        spans.append(tracer.start_span("chat", context, attributes=attributes, start_time=begin))
        spans[-1].end(begin + 10**9)
        history = history + exchange(page + number)
    root.end(start + 100 * 10**9)
    return spans + [root] * under_a_root


def send(inbox, *spans):
    inbox.receive(encode_spans(spans).SerializeToString(), PROTOBUF)


def rows(store, table):
    contents = store.contents()
    found = [row for segment in contents.segments for row in segment.read(table).to_pylist()]
    return [row for row in found if row["run_id"] not in contents.superseded]


def runs(store):
    """The calls of each run that stands, and whether it is whole."""
    calls = [call["run_id"] for call in rows(store, "calls")]
    return sorted((calls.count(run["run_id"]), not run["incomplete"]) for run in rows(store, "runs"))


@pytest.fixture
def store(tmp_path):
    return store_at(tmp_path / "store")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), thread_time=time.thread_time)
    clock.time = lambda: clock.now
    monkeypatch.setattr(inbox_module, "time", clock)
    return clock


def test_a_trace_is_imported_once_it_is_idle_and_without_listing_the_store(store, clock, monkeypatch):
    inbox = SpanInbox(store, {"batch": "live", "arm": "a"}, Redactor())
    first, *rest = loop()
    send(inbox, first, *loop(calls=0))
    clock.now += 50
    inbox.receive(MessageToJson(encode_spans(rest)).encode(), "application/json; charset=utf-8")
    clock.now += 50
    assert inbox.settle(60) == {}
    clock.now += 50
    with monkeypatch.context() as patch:
        patch.delattr(Store, "contents")
        settled = inbox.settle(60)
    [run] = rows(store, "runs")
    assert (settled, run["arm"], runs(store)) == ({"live": {run["run_id"]}}, "a", [(3, True)])
    assert inbox.settle(0) == {}


@pytest.mark.parametrize(("pause", "imports"), [(40, 1), (100, 4)])
def test_lone_calls_that_fall_idle_one_by_one_are_one_run(store, clock, pause, imports):
    inbox, settled = SpanInbox(store, {}, Redactor()), []
    for spans in zip(loop(False, calls=4), loop(False, "Count the invoices.", 4, page=5000), strict=True):
        send(inbox, *spans)
        clock.now += pause
        settled.append(inbox.settle(60))
    settled.append(inbox.settle(0))
    assert (runs(store), sum(map(bool, settled))) == ([(4, True), (4, True)], imports)


@pytest.mark.parametrize("under_a_root", [True, False])
def test_calls_that_a_second_instrumentor_sends_later_count_once(store, clock, under_a_root):
    inbox = SpanInbox(store, {}, Redactor())
    send(inbox, *loop(under_a_root))
    clock.now += 5
    send(inbox, *loop(False, scope="other"))
    clock.now += 57
    inbox.settle(60)
    inbox.settle(0)
    assert runs(store) == [(3, True)]


@pytest.mark.parametrize(("delay", "expected"), [(10, [(3, True)]), (KEPT_SECONDS + 1, [(1, False)])])
def test_a_late_span_completes_its_run_or_else_cannot_pass(store, clock, delay, expected):
    inbox = SpanInbox(store, {}, Redactor())
    late, *rest = loop()
    send(inbox, *rest)
    inbox.settle(0)
    clock.now += delay
    inbox.settle(60)
    send(inbox, late)
    assert inbox.settle(0)
    assert runs(store) == expected


def test_the_next_server_takes_what_a_killed_one_left_and_not_a_live_one_s(store):
    *calls, root = loop()
    live = SpanInbox(store, {"arm": "live"}, Redactor())
    send(live, *loop(calls=1))
    program = f"""
import os, sys
from rotwatch.sources.importing.inbox import Redactor, SpanInbox
from rotwatch.trace.opening import store_at
inbox = SpanInbox(store_at(sys.argv[1]), {{"arm": "killed"}}, Redactor())
inbox.receive(sys.stdin.buffer.read(), "{PROTOBUF}")
os.kill(os.getpid(), {signal.SIGKILL.value})
"""
    body = encode_spans(calls).SerializeToString()
    assert subprocess.run([sys.executable, "-c", program, store.path], input=body, check=False).returncode == -9
    heir = SpanInbox(store, {"arm": "heir"}, Redactor())
    send(heir, root)
    heir.settle(0)
    assert (runs(store), rows(store, "runs")[0]["arm"]) == ([(3, True)], "killed")
    live.settle(0)
    assert (runs(store), len(list(store.path.glob("inbox/*.spans")))) == ([(1, True), (3, True)], 2)


@pytest.mark.parametrize("redact", [lambda text: text.replace("billing", "***"), lambda text: "***"])
def test_nothing_unredacted_and_no_credential_is_written(store, monkeypatch, redact):
    written, add = [], Spool.add
    monkeypatch.setattr(Spool, "add", lambda *values: (written.append(repr(values[1:])), add(*values)))
    address = f"https://me:{SECRET}@example.test/v1?key={SECRET}"
    remote_tool = {"type": "mcp", "server_url": address, "headers": {"Authorization": SECRET}}
    attributes = {
        "url.full": address,
        "http.request.header.authorization": [f"Bearer {SECRET}"],
        "llm.invocation_parameters": json.dumps({"extra_headers": {"x-api-key": SECRET}, "tools": [remote_tool]}),
        "metadata": json.dumps({"api_key": SECRET, "team": "billing", "client": {"password": SECRET}}),
    }
    failed = TracerProvider(shutdown_on_exit=False).get_tracer("http").start_span(f"POST {address}")
    failed.set_status(Status(StatusCode.ERROR, f"401 for {address}"))
    failed.end()
    inbox = SpanInbox(store, {}, Redactor(redact))
    send(inbox, failed, *loop(**attributes))
    inbox.settle(0)
    assert [word for word in (SECRET, "billing") if word in "".join(written)] == []
    [task] = [message for message in rows(store, "messages") if message["role"] == "user"]
    assert (task["text"], task["chars"], task["is_redacted"], runs(store)) == (
        *(redact(TASK), len(TASK), True),
        [(3, True)],
    )


def test_a_fault_in_redact_leaves_the_run_incomplete(store):
    inbox = SpanInbox(store, {}, Redactor(lambda text: None if "Page 1" in text else text))
    send(inbox, *loop())
    inbox.settle(0)
    assert runs(store) == [(3, False)]


@pytest.mark.parametrize(
    ("body", "content_type", "words"),
    [
        (b"\n\xff", PROTOBUF, "protobuf"),
        (b"{", "application/json", "not JSON"),
        (b'{"model": "gpt-5"}', "application/json", "not an OTLP export request"),
        (b'{"resourceSpans": [3]}', "application/json", "not an OTLP export request"),
        (b'{"resourceSpans": [{"scopeSpans": [{"spans": [{}]}]}]}', "application/json", "no trace id"),
        (b"{}", "text/plain", "content type"),
    ],
)
def test_what_is_no_export_request_is_refused(store, body, content_type, words):
    with pytest.raises(ValueError, match=words):
        SpanInbox(store, {}, Redactor()).receive(body, content_type)
