"""Models behind servers: small stand-ins on loopback for the refusals, and a real Ollama for a whole batch."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rotwatch
from experiment.support import SMALL, bundled, rows, run, written
from ollama_server import ollama_server
from rotwatch.cli import main
from rotwatch.lab.experiment.setup import Setup
from rotwatch.trace.opening import store_at

SHOWN = {
    "able": {"capabilities": ["completion", "tools"], "model_info": {}},
    "toolless": {"capabilities": ["completion"], "model_info": {}},
    "short": {"capabilities": ["tools"], "model_info": {"general.architecture": "llama", "llama.context_length": 2048}},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(
            {"models": [{"model": f"{name}:latest", "digest": f"{self.server.weights}-of-{name}"} for name in SHOWN]}
        )

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = request["model"]
        if self.path == "/api/show":
            self.reply(SHOWN.get(name, {"error": f"model '{name}' not found"}), 200 if name in SHOWN else 404)
            return
        self.server.chats.append(request)
        if self.path == "/api/chat":
            self.reply({"message": {"role": "assistant", "content": "No idea."}, "done": True, "done_reason": "stop"})
        else:
            content, usage = [{"type": "text", "text": "No idea."}], {"input_tokens": 600, "output_tokens": 3}
            self.reply({"id": "m", "type": "message", "role": "assistant", "content": content, "usage": usage})

    def reply(self, content, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *args):
        pass


@contextmanager
def serving(weights="digest"):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.chats, httpd.weights, httpd.host = [], weights, f"127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.fixture
def server(monkeypatch):
    with serving() as httpd:
        monkeypatch.setenv("OLLAMA_HOST", httpd.host)
        yield httpd


def test_several_servers_get_equal_shares_of_every_arm(server, tmp_path):
    text = 'model = "ollama:able"\nrepeats = 2\n' + SMALL + "[arms.a]\nagent = 'plain'\n[arms.b]\nagent = 'plain'\n"
    with serving() as first, serving() as second:
        run(written(tmp_path, text, hosts=[first.host, second.host]), tmp_path / "store")
    assert (len(first.chats), len(second.chats), len(server.chats)) == (4, 4, 0)
    shares = "select arm, metadata ->> 'ollama_host', count(*) from runs group by all"
    assert set(rotwatch.connect(tmp_path / "store").sql(shares).fetchall()) == {
        (arm, httpd.host, 2) for arm in "ab" for httpd in (first, second)
    }


def test_servers_with_different_weights_are_refused(server, tmp_path, capsys):
    with serving("other") as other:
        hosts = ["--ollama-host", server.host, "--ollama-host", other.host]
        assert main(["run", "quickstart", "--model", "ollama:able", *hosts, "--store", str(tmp_path)]) == 2
    assert "different weights" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("down", "ollama serve"),
        ("absent", "ollama pull absent"),
        ("toolless", "can't call tools"),
        ("short", "--window"),
    ],
)
def test_an_unusable_model_gets_one_line_before_any_run(server, tmp_path, capsys, model, message):
    if model == "down":
        server.shutdown()
        server.server_close()
    assert main(["run", "quickstart", "--model", f"ollama:{model}", "--store", str(tmp_path / "store")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "store").exists()


def test_ollama_gets_the_window_and_greedy_decoding(server, tmp_path):
    setup = written(tmp_path, "model = 'ollama:able'\nwindow = 4096\n" + SMALL + "[arms.a]", limit=1)
    batch, (outcome,) = run(setup, tmp_path / "store")
    assert (outcome.correct, outcome.error) == (False, None)
    assert server.chats[0]["options"] == {"num_ctx": 4096, "temperature": 0, "top_k": 1}
    settings = store_at(tmp_path / "store").plans()[batch]["settings"]
    assert settings["model_digests"] == {"ollama:able": "digest-of-able"}


def test_a_real_model_leaves_out_the_injected_arm_and_its_policy(server):
    setup = Setup("quickstart", bundled("quickstart").experiment.model_copy(update={"model": "ollama:able"}))
    plan = setup.plan(setup.jobs("b", setup.slots))
    assert (
        {run["arm"] for run in plan["runs"]}
        == set(plan["policy"]["arms"])
        == {"plain", "offload", "trimmed", "untrimmed", "pinned"}
    )


def test_a_separate_summarizer_writes_the_summaries(server, tmp_path):
    tasks = "data = 'invented'\n[[tasks]]\nkind = 'planted-number'\nlevels = [2]\n"
    arm = "[arms.a]\ntrigger = 0.01\nkeep_messages = 1\nsummarizer = 'ollama:toolless'"
    run(written(tmp_path, "model = 'ollama:able'\n" + tasks + arm), tmp_path / "store")
    assert [chat["model"] for chat in server.chats] == ["able", "toolless", "able", "toolless", "able"]


def test_any_provider_of_init_chat_model_can_be_named(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-key")
    options = f"[model_options]\nbase_url = 'http://127.0.0.1:{server.server_port}'\nmax_tokens = 50\n"
    setup = written(tmp_path, "model = 'anthropic:some-model'\n" + SMALL + options + "[arms.a]", limit=1)
    _, (outcome,) = run(setup, tmp_path / "store")
    assert (outcome.correct, outcome.error) == (False, None)
    assert (server.chats[0]["model"], server.chats[0]["max_tokens"]) == ("some-model", 50)


def test_a_cut_down_experiment_runs_through_a_real_ollama(tmp_path, monkeypatch):
    with ollama_server() as real:
        monkeypatch.setenv("OLLAMA_HOST", real.host)
        head = f"model = 'ollama:{real.model}'\nwindow = 1024\ntokenizer = '{real.tokenizer}'\n"
        tail = "[model_options]\nnum_predict = 8\n[arms.plain]\nagent = 'plain'"
        batch, _ = run(written(tmp_path, head + SMALL + tail, limit=1), tmp_path / "store")
    with rotwatch.connect(tmp_path / "store") as db:
        (call,) = rows(db, "select runs.status, reported_tokens, overflowed from calls join runs using (run_id)")
    assert (call["status"], call["overflowed"]) == ("finished", False)
    assert 100 < call["reported_tokens"] < 1024
    (digest,) = store_at(tmp_path / "store").plans()[batch]["settings"]["model_digests"].values()
    assert len(digest) == 64
