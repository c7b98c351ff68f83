"""A named run goes on across a restart, a kill and a slow tool, and telemetry stays with the server."""

import resource

import openai
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

import rotwatch
from invented_keys import plant
from proxy.serving import served, until
from stand_ins import ANSWER, CALLS, KEY, QUESTION, SCHEMA, cargo, stand_in
from stores import commit

TOOLS = [{"type": "function", "function": {"name": "cargo", "parameters": SCHEMA}}]


def step(url, name, history):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, default_headers={"x-rotwatch-run": name})
    reply = client.chat.completions.create(model="gpt-5", messages=history, tools=TOOLS).choices[0].message
    history.append(reply.model_dump(exclude_none=True))
    for call in reply.tool_calls or ():
        harbour = call.function.arguments[-4:-2]
        history.append({"role": "tool", "tool_call_id": call.id, "content": cargo(harbour)})


def test_a_named_run_goes_on_where_it_was_cut_off(tmp_path):
    # The key is stored masked, and its message must still be known when it is sent again.
    question = {"role": "user", "content": f"{QUESTION} {plant('openai', 0)[0]}"}
    histories = {name: [question] for name in ("whole", "lost", "abandoned")}

    def go_on(url, steps, names):
        for name in names:
            for _ in range(steps):
                step(url, name, histories[name])

    with stand_in() as model:
        with served(tmp_path, model.url, "--window", "32768") as server:
            go_on(server.url, 2, histories)
        del histories["lost"][1:3]
        with served(tmp_path, model.url, "--window", "32768") as server:
            go_on(server.url, 2, ["whole", "lost"])
            server.process.kill()
        with served(tmp_path, model.url, "--window", "32768", "--idle", "2s") as server:
            go_on(server.url, 1, ["whole", "lost"])
            until(lambda: server.log().count("): unfinished") == 2)
            go_on(server.url, CALLS - 5, ["whole", "lost"])
    query = """select task, status, model_calls, (select list(kind) from findings where run_id = run_metrics.run_id)
        from run_metrics order by task"""
    assert rotwatch.connect(tmp_path).sql(query).fetchall() == [
        ("abandoned", "unfinished", 2, None),
        ("lost", "finished", CALLS, ["history_lost"]),
        ("whole", "finished", CALLS, None),
    ]


def test_a_full_disk_stops_no_call_and_hides_no_run(tmp_path):
    history = [{"role": "user", "content": QUESTION}]
    commit(tmp_path)
    with stand_in() as model, served(tmp_path, model.url, "--window", "32768") as server:
        # No file of the server's may grow, as on a full disk.
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, 0))
        for _ in range(CALLS):
            step(server.url, "lost", history)
    assert history[-1]["content"] == ANSWER
    verdict = rotwatch.check(tmp_path)
    assert verdict.status == "unjudged" and "could not be saved" in str(verdict)


def test_messages_are_read_from_log_events_and_no_telemetry_is_forwarded(tmp_path):
    with stand_in() as model, served(tmp_path, model.url) as server:
        spans, logs = TracerProvider(), LoggerProvider()
        spans.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{server.url}/v1/traces")))
        logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(f"{server.url}/v1/logs")))
        meters = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter(f"{server.url}/v1/metrics"))])
        meters.get_meter("test").create_counter("calls").add(1)
        meters.shutdown()
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 30}
        attributes |= {"gen_ai.usage.cache_write.input_tokens": 20, "gen_ai.conversation.compacted": True}
        with spans.get_tracer("test").start_as_current_span("chat gpt-5", attributes=attributes):
            for name, body in {
                "gen_ai.system.message": {"content": "You compare harbours."},
                "gen_ai.user.message": {"content": QUESTION},
                "gen_ai.choice": {"index": 0, "message": {"role": "assistant", "content": ANSWER}},
                "checkout.started": {"content": "No model was told this."},
            }.items():
                logs.get_logger("test").emit(event_name=name, body=body)
    assert model.requests == []
    db = rotwatch.connect(tmp_path)
    assert db.sql("select role, text from messages order by message").fetchall() == [
        ("system", "You compare harbours."),
        ("user", QUESTION),
        ("assistant", ANSWER),
    ]
    assert db.sql("select reported_tokens from calls").fetchall() == [(30,)]
    [(reason,)] = db.sql("select reason from checks where kind = 'input_unread'").fetchall()
    assert "span:gen_ai.conversation.compacted" in reason
