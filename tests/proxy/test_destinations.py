"""`rotwatch record` sends no call or key anywhere that the program would not have sent it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import rotwatch
from proxy.serving import ROTWATCH, bare_environment, until
from rotwatch import RotwatchError
from rotwatch.sources.proxy.addresses import upstreams_in
from stand_ins import ANSWER, KEY, stand_in

LOCAL = "http://127.0.0.1:9"
NODE_CLIENTS = ("openai@7.83.0", "ai@7.1.21", "@ai-sdk/anthropic@4.0.129", "zod@4")
# `rotwatch record`, with the stand-in that is named first in the place of every provider's default address.
RECORD_WITH_LOCAL_DEFAULTS = """
import sys
from yarl import URL
from rotwatch.sources.proxy import addresses
addresses.ANTHROPIC = URL(url := sys.argv[1])
addresses._PROVIDERS = [each._replace(default=each.default and url) for each in addresses._PROVIDERS]
from rotwatch.cli import main
sys.exit(main(["record", *sys.argv[2:]]))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "app" / "src").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "app")
    return tmp_path


@pytest.mark.parametrize(
    ("file", "line", "command"),
    [
        ("app/.env", f"OPENAI_BASE_URL={LOCAL}", []),
        ("app/.env.local", f'\ufeff# gateway\r\nexport ANTHROPIC_BASE_URL = "{LOCAL}"\r\n', []),
        (".env", f"AZURE_OPENAI_ENDPOINT={LOCAL}", []),
        ("app/src/.env", f"OLLAMA_HOST={LOCAL}", ["python", "src/.env"]),
        ("app/shop/.env", f"OPENAI_BASE_URL={LOCAL}", ["uvicorn", "shop.main:api"]),
        ("app/prod.vars", f"OPENAI_API_BASE={LOCAL}", ["node", "--env-file=prod.vars", "agent.js"]),
        (".config/anthropic/configs/default.json", json.dumps({"base_url": LOCAL}), []),
    ],
)
def test_an_address_in_a_file_stops_it_until_that_is_exported(folder, file, line, command):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(line)
    with pytest.raises(RotwatchError, match=rf"is set in .*{Path(file).name}.* Export it first") as refusal:
        upstreams_in({"HOME": str(folder)}, command)
    variable = str(refusal.value).split()[0]
    assert str(upstreams_in({"HOME": str(folder), variable: LOCAL}, command)[variable]) == LOCAL


@pytest.mark.parametrize(
    ("given", "command", "message"),
    [
        ({"AZURE_OPENAI_API_KEY": KEY}, [], "Export that address as AZURE_OPENAI_ENDPOINT"),
        ({"AZURE_OPENAI_ENDPOINT": LOCAL, "AZURE_OPENAI_API_KEY": KEY, "OPENAI_API_KEY": KEY}, [], "both Azure and"),
        ({"CLAUDE_CODE_USE_BEDROCK": "1"}, [], "unset CLAUDE_CODE_USE_BEDROCK"),
        ({}, ["/usr/bin/codex", "exec"], "rotwatch import"),
    ],
)
def test_so_does_a_sign_of_a_destination_that_it_cannot_follow(folder, given, command, message):
    with pytest.raises(RotwatchError, match=message):
        upstreams_in(given, command)


def test_keys_and_examples_in_files_stop_nothing(folder):
    (folder / "app" / ".env").write_text(f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL=\nGEMINI_API_KEY={KEY}")
    (folder / "app" / ".env.example").write_text(f"OPENAI_BASE_URL={LOCAL}")
    assert list(upstreams_in({})) == ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST", "GOOGLE_GEMINI_BASE_URL"]


def test_a_refusal_comes_before_the_program_starts_and_leaves_no_run(folder):
    (folder / "app" / ".env").write_text(f"OPENAI_BASE_URL={LOCAL}")
    done = subprocess.run([ROTWATCH, "record", "--", "touch", "ran"], env=bare_environment(), capture_output=True)
    assert (done.returncode, sorted(path.name for path in Path().iterdir())) == (2, [".env", "src"])


def test_the_program_stops_if_record_is_killed(folder):
    program = ["sh", "-c", "trap 'touch stopped; exit' TERM; touch began; while :; do sleep 0.1; done"]
    with subprocess.Popen([ROTWATCH, "record", "--", *program], env=bare_environment()) as record:
        until(Path("began").exists)
        record.kill()
    until(Path("stopped").exists)


@pytest.fixture(scope="module")
def node_clients():
    if os.environ.get("ROTWATCH_REQUIRE_NODE") != "1":
        pytest.skip("set ROTWATCH_REQUIRE_NODE=1 to install Node's clients and test against them")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rotwatch" / "test-node"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "install.lock"):
        install = ["npm", "install", "--prefix", cache, "--ignore-scripts", "--no-audit", "--no-fund", *NODE_CLIENTS]
        subprocess.run(install, check=True, capture_output=True)
    return cache


@pytest.mark.parametrize("way", ["azure", "azure with its endpoint", "vercel"])
def test_nodes_clients_call_where_they_would_have(folder, node_clients, way):
    with stand_in() as named, stand_in() as default:
        azure = {"AZURE_OPENAI_ENDPOINT": named.url, "AZURE_OPENAI_API_KEY": KEY, "OPENAI_API_VERSION": "2026-01-01"}
        settings = {"ANTHROPIC_API_KEY": KEY} if way == "vercel" else azure
        program = ["node", Path(__file__).with_name("node_clients.mjs"), way]
        done = subprocess.run(
            [sys.executable, "-c", RECORD_WITH_LOCAL_DEFAULTS, default.url, "--", *program],
            env=bare_environment(NODE_CLIENTS=str(node_clients), HOME=str(folder), **settings),
            capture_output=True,
            text=True,
        )
    assert done.stdout.strip() == ANSWER, done.stderr
    paths = [[path.partition("?")[0] for path, _, _ in server.requests] for server in (named, default)]
    assert paths == ([[], ["/v1/messages"]] if way == "vercel" else [["/openai/deployments/prod/chat/completions"], []])
    assert rotwatch.connect("traces").sql("select status from calls").fetchall() == [("answered",)]
