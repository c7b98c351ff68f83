"""Invented keys go in by every route, and come out in no file and no output."""

import contextlib
import io
import json
import os
import stat
import sys
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from langchain_core.tools import tool

import rotwatch
from agents import ScriptedModel, ask, asking, request, summarising_agent
from invented_keys import PLANTS, plant
from proxy.serving import served
from rotwatch.cli import main
from rotwatch.sources.importing.inbox import SpanInbox
from rotwatch.trace.opening import store_at
from rotwatch.trace.redaction import Redactor
from stand_ins import environment, run_agent, stand_in

ROUTES = ("LangChain", "client", "record", "serve", "spans", "span file", "transcript")
ASK_THROUGH_THE_PROXY = """
import json, os, sys, urllib.request
body = {"model": "gpt-5", "messages": [{"role": "user", "content": sys.argv[1]}]}
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode()).read()
"""


def planted(route):
    """A text with a secret of every kind, and those secrets."""
    texts, secrets = zip(*(plant(kind, route) for kind in PLANTS), strict=True)
    return "Look at these:\n" + "\n".join(texts), secrets


def langchain_run(store, text, **options):
    @tool
    def read_settings(note: str) -> str:
        """Reads the settings."""
        return text

    script = [asking(request("read_settings", note=f"{step} {text}")) for step in range(3)]
    model = ScriptedModel(script=script, summary=f"Error generating summary: {text}")
    agent = summarising_agent(model, tools=[read_settings], trigger=("messages", 6), keep=("messages", 2))
    with rotwatch.record(store, batch="night", task=text, metadata={"note": text}, window=100_000, **options) as run:
        run.instruction(text)
        run.need("the settings", text)
        ask(agent, text)
        run.score(False, text)
    return run.id


def spans_of(text):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps([{"role": "user", "content": text}]),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": text}]),
        "metadata": json.dumps({"note": text}),
    }
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "status": {"code": 2, "message": text}}
    span |= {"startTimeUnixNano": "1700000000000000000", "endTimeUnixNano": "1700000001000000000"}
    span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


def transcript_of(text):
    asked = {"type": "user", "uuid": "1", "parentUuid": None, "message": {"role": "user", "content": text}}
    reply = {"id": "m", "role": "assistant", "content": [{"type": "thinking", "thinking": text}]}
    return "\n".join(
        json.dumps(line | {"sessionId": "s"})
        for line in [asked, {"type": "assistant", "uuid": "2", "parentUuid": "1", "message": reply}]
    )


def all_that_is_in(folder):
    """Unpacked, since a search of compressed bytes would find nothing."""
    texts = []
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        texts.append(
            str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text(errors="replace")
        )
    return "\n".join(texts)


def said_by(*commands):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
        for command in commands:
            main(list(map(str, command)))
    return out.getvalue()


def shown_of(store, run_id, out):
    """What the commands print and write of a store."""
    files = [word for kind in ("junit", "json", "markdown") for word in (f"--{kind}", out / kind)]
    commands = [
        ["check", *files],
        ["report", "--out", out / "page.html"],
        ["show", run_id, "--verbose"],
        ["show", run_id, "--call", "2"],
        ["show", run_id, "--find", "Look at"],
        *(["sql", f"from {view}", "--format", "json"] for view in ("messages", "runs", "tool_results", "fact_fates")),
    ]
    return said_by(*([*command, "--store", store] for command in commands)) + all_that_is_in(out)


def leaked(text, secrets):
    return [secret for secret in secrets if secret[2:12] in text]


def test_no_route_keeps_a_secret(tmp_path):
    store, texts = tmp_path / "store", {route: planted(route)[0] for route in ROUTES}
    options = ["--store", store, "--batch", "night"]
    (tmp_path / "spans.json").write_text(spans_of(texts["span file"]).replace("ab" * 16, "ef" * 16))
    (tmp_path / "session.jsonl").write_text(transcript_of(texts["transcript"]))
    run_id = langchain_run(store, texts["LangChain"])
    with stand_in() as model, patch.dict(os.environ, environment(model.url), clear=True):
        with rotwatch.record(store, batch="night"):
            run_agent("anthropic", "window", question=texts["client"])
            seen = all_that_is_in(store / "journal")
        seen += said_by(["record", *options, "--", sys.executable, "-c", ASK_THROUGH_THE_PROXY, texts["record"]])
        with served(store, model.url, "--batch", "night") as server:
            run_agent("responses", "fallback", server.url, question=texts["serve"])
    inbox = SpanInbox(store_at(store), {"batch": "night"}, Redactor())
    inbox.receive(spans_of(texts["spans"]).encode(), "application/json")
    waiting = [
        pa.decompress(body, size, "lz4", True).decode() for size, body in inbox._db.execute("select * from bodies")
    ]
    inbox.settle(0)
    seen += (
        server.log()
        + "".join(waiting)
        + said_by(["import", tmp_path / "spans.json", tmp_path / "session.jsonl", *options])
    )
    seen += shown_of(store, run_id, tmp_path / "out") + all_that_is_in(store)

    assert {route: leaked(seen, planted(route)[1]) for route in ROUTES} == {route: [] for route in ROUTES}
    query = "select count(distinct run_id) from messages where contains(text, 'My key is masked_')"
    assert rotwatch.connect(store).sql(query).fetchall() == [(len(ROUTES),)]


def test_kept_secrets_change_no_verdict_and_an_older_stores_are_not_shown(tmp_path, monkeypatch):
    text, secrets = planted("kept")
    langchain_run(tmp_path / "masked", text)
    langchain_run(tmp_path / "kept", text, keep_secrets=True)
    assert leaked(said_by(["sql", "from messages", "--format", "json", "--store", tmp_path / "kept"]), secrets) == list(
        secrets
    )
    with monkeypatch.context() as older:
        older.setattr(Redactor, "row", lambda *_: None)
        run_id = langchain_run(tmp_path / "older", text)
    assert leaked(all_that_is_in(tmp_path / "older"), secrets) == list(secrets)
    assert leaked(shown_of(tmp_path / "older", run_id, tmp_path / "out"), secrets) == []

    query = "select kind, result from checks union all select 'call ' || call, overflowed::text from calls order by all"
    masked, *others = (rotwatch.connect(tmp_path / name).sql(query).fetchall() for name in ("masked", "kept", "older"))
    assert ("overflow", "passed") in masked and others == [masked, masked]


def test_a_secret_is_masked_where_it_stood_before_its_context_gave_it_away(tmp_path):
    text, secret = plant("azure", 0)
    with rotwatch.record(tmp_path):
        ScriptedModel(summary=text).invoke(f"Log in with {secret}")
    assert secret not in all_that_is_in(tmp_path)


def test_import_redacts(tmp_path):
    (tmp_path / "session.jsonl").write_text(transcript_of("Write to Ada Byron."))
    said_by(["import", tmp_path / "session.jsonl", "--store", tmp_path / "store", "--redact", "builtins:str.upper"])
    assert "ADA BYRON" in all_that_is_in(tmp_path / "store") and "Ada" not in all_that_is_in(tmp_path / "store")


@pytest.mark.parametrize("mode", [None, 0o750])
def test_a_new_store_is_private_and_a_folder_that_was_there_keeps_its_mode(tmp_path, mode):
    if mode:
        (tmp_path / "store").mkdir()
        (tmp_path / "store").chmod(mode)
    with rotwatch.record(tmp_path / "store"):
        pass
    assert stat.S_IMODE((tmp_path / "store").stat().st_mode) == (mode or 0o700)
