"""What the real clients of OpenAI, Anthropic and Ollama show a recording, against a stand-in on loopback."""

import asyncio
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

import rotwatch
from agents import GOOD_SUMMARY, TASK, readings
from importing.support import of_arm
from rotwatch.judge.connection import open_store


def answer(path, body):
    size = len(json.dumps(body)) // 3
    if path.endswith("/chat"):
        return {
            "model": "m",
            "message": {"role": "assistant", "content": "Alder."},
            "done": True,
            "done_reason": "stop",
        }
    if path.endswith("/responses"):
        turn = int(body.get("previous_response_id", "resp_0").removeprefix("resp_")) + 1
        text = {"type": "output_text", "text": f"Answer {turn}.", "annotations": []}
        output = [{"type": "message", "id": f"msg_{turn}", "role": "assistant", "content": [text]}]
        usage = {"input_tokens": 40 * turn, "output_tokens": 4, "total_tokens": 40 * turn + 4}
        return {"id": f"resp_{turn}", "object": "response", "model": body["model"], "output": output, "usage": usage}
    reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "stop_reason": "end_turn"}
    reply |= {"content": [{"type": "text", "text": "Alder."}], "usage": {"input_tokens": size, "output_tokens": 4}}
    if "context_management" in body:
        reply["content"].insert(0, {"type": "compaction", "content": GOOD_SUMMARY})
        spent = {"input_tokens": 1000, "cache_read_input_tokens": 20_000, "cache_creation_input_tokens": 0}
        reply["usage"]["iterations"] = [{"type": "compaction", "output_tokens": 400} | spent]
        cleared = {"type": "clear_tool_uses_20250919", "cleared_tool_uses": 2, "cleared_input_tokens": 90}
        reply["context_management"] = {"applied_edits": [cleared]}
    return reply


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(self.path, body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server, pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().endswith("_PROXY"):
                patch.delenv(name)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        reach = {"base_url": url, "api_key": "invented"}
        openai = ChatOpenAI(model="gpt-4o", use_responses_api=True, truncation="auto", **reach)
        claude = ChatAnthropic(model="claude-haiku-4-5", **reach)

        def stored_history():
            previous = openai.invoke(TASK)
            openai.invoke("And in 2018?", previous_response_id=previous.response_metadata["id"])

        history = [("user", TASK), ("ai", readings("Alder")), ("user", "Go on.")]
        plays = {
            "openai": stored_history,
            "openai elsewhere": lambda: openai.invoke("And in 2018?", previous_response_id="resp_7"),
            "claude": lambda: asyncio.run(claude.ainvoke(TASK)),
            "own profile": lambda: claude.model_copy(update={"profile": {"max_input_tokens": 999}}).invoke(TASK),
            "claude edits": lambda: claude.invoke(
                history, betas=["compact-2026-01-12"], context_management={"edits": [{"type": "compact_20260112"}]}
            ),
            "ollama": lambda: ChatOllama(model="m", base_url=url, num_ctx=2048).invoke(TASK),
        }
        for arm, play in plays.items():
            with rotwatch.record(store, arm=arm):
                play()
        server.shutdown()
    return open_store(store)


@pytest.mark.parametrize(
    ("arm", "window"), [("openai", 128_000), ("claude", 200_000), ("own profile", 999), ("ollama", 2048)]
)
def test_the_window_comes_from_the_model(db, arm, window):
    assert of_arm(db, arm, "context_window", "runs") == [(window,)]


def test_a_history_that_the_provider_stores_is_rebuilt(db):
    sent = of_arm(db, "openai", "position, text", "prompts join messages using (run_id, message)", "last_call = 2")
    assert sent == [(0, TASK), (1, "Answer 1."), (2, "And in 2018?")]
    assert of_arm(db, "openai", "distinct truncation", "trace_calls") == [("auto",)]


def test_one_that_began_outside_the_run_is_unknown(db):
    assert of_arm(db, "openai elsewhere", "result", "checks", "kind = 'summary_fallback'") == [("unknown",)]


def test_what_the_provider_announces_is_kept(db):
    assert of_arm(db, "claude edits", "call, summary", "compactions") == [(1, GOOD_SUMMARY)]
    assert of_arm(db, "claude edits", "server_cleared", "trace_calls") == [(2,)]


def test_a_summary_that_the_server_wrote_is_paid_for(db):
    [(cost, counted)] = of_arm(db, "claude edits", "cost, (reported_tokens + 5 * output_tokens) / 1e6", "calls")
    [(summary, is_estimate)] = of_arm(db, "claude edits", "summarizer_cost, is_estimate", "compaction_costs")
    assert cost - counted == pytest.approx(summary) == (1000 + 20_000 * 0.1 + 400 * 5) / 1e6 and not is_estimate
