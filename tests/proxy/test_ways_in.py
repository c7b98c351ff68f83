"""The real clients and frameworks give the same verdicts in a block, under `record` and through `serve`."""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path
from unittest.mock import patch

import ollama
import openai
import pytest

import rotwatch
import stand_ins
from ollama_server import ollama_server
from proxy.serving import ROTWATCH, served
from stand_ins import APIS, CALLS, KEY, STORIES, WINDOW, cargo, environment, run_agent, stand_in

FRAMEWORKS = f"""
import sys
sys.path.append({str(Path(stand_ins.__file__).parent)!r})
import agents, pydantic_ai, stand_ins
agents.set_tracing_disabled(True)
port = agents.Agent("port", model="gpt-5", tools=[agents.function_tool(stand_ins.cargo)])
agents.Runner.run_sync(port, "Agents SDK: which harbour?")
pydantic_ai.Agent("openai-chat:gpt-5", tools=[stand_ins.cargo]).run_sync("Pydantic AI: which harbour?")
"""
VERDICTS = """
    select
        run_metrics.arm,
        (select arg_min(text, message) from messages where messages.run_id = run_metrics.run_id and role = 'user'),
        model_calls,
        peak_context,
        array(select distinct kind from findings where findings.run_id = run_metrics.run_id and severity = 'error'),
        array(select kind || result from checks where checks.run_id = run_metrics.run_id order by kind)
    from run_metrics
"""
COMMANDS = [("chat", "window"), ("responses", "healthy"), ("anthropic", "fallback"), ("ollama", "healthy")]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    store = tmp_path_factory.mktemp("ways")
    with stand_in() as model, patch.dict(os.environ, environment(model.url), clear=True):
        with served(store, model.url, "--arm", "server", "--window", str(WINDOW)) as server:
            # A fallback stops while it awaits its tools, so what its client sent next could be the rest of it.
            for story, api in product(sorted(STORIES, key="fallback".__eq__), reversed(APIS)):
                options = {"stream": story != "window", "question": f"{stand_ins.QUESTION} ({api}, {story})"}
                run_agent(api, story, server.url, **options)
                with rotwatch.record(store, arm="block", window=WINDOW):
                    run_agent(api, story, **options)
            subprocess.run([sys.executable, "-c", FRAMEWORKS], env=environment(server.url), cwd=store, check=True)
        for api, story in COMMANDS:
            options = ["--store", store, "--arm", f"{api}, {story}", "--window", str(WINDOW)]
            program = [sys.executable, Path(stand_ins.__file__), api, story, "--stream", "--async"]
            subprocess.run([ROTWATCH, "record", *options, "--", *program], check=True)
    rows = rotwatch.connect(store).sql(VERDICTS).fetchall()
    assert len(rows) == 2 * len(APIS) * len(STORIES) + 2 + len(COMMANDS)
    return {(arm, question): verdict for arm, question, *verdict in rows}


@pytest.mark.parametrize(("api", "story"), list(product(APIS, STORIES)))
def test_the_server_agrees_with_the_block(verdicts, api, story):
    block, server = (verdicts[way, f"{stand_ins.QUESTION} ({api}, {story})"] for way in ("block", "server"))
    assert server == block
    assert (server[0], server[2]) == (CALLS, STORIES[story])


@pytest.mark.parametrize(("api", "story"), COMMANDS)
def test_the_command_agrees_with_the_block(verdicts, api, story):
    calls, _, errors, checks = verdicts[f"{api}, {story}", stand_ins.QUESTION]
    assert (calls, errors, checks) == (
        CALLS,
        STORIES[story],
        verdicts["block", f"{stand_ins.QUESTION} ({api}, {story})"][3],
    )


@pytest.mark.parametrize("framework", ["Agents SDK", "Pydantic AI"])
def test_a_framework_passes_through_the_server(verdicts, framework):
    calls, _, errors, checks = verdicts["server", f"{framework}: which harbour?"]
    assert (calls, errors, "overflowpassed" in checks) == (CALLS, [], True)


def test_a_real_ollama_is_asked_for_its_window_so_that_overflow_needs_nothing_declared(tmp_path):
    def converse(url, model, turns, name):
        client, history = ollama.Client(url, headers={"x-rotwatch-run": name}), []
        for turn in range(turns):
            history.append({"role": "user", "content": f"Note these down.\n{cargo(f'H{turn}')}"})
            options = {"num_ctx": 1024, "num_predict": 2, "num_thread": 1, "temperature": 0}
            parts = client.chat(model, history, stream=True, options=options)
            history.append({"role": "assistant", "content": "".join(part.message.content for part in parts)})

    with (
        ollama_server() as real,
        patch.dict(os.environ, environment(real.host), clear=True),
        served(tmp_path, real.host) as server,
    ):
        converse(server.url, real.model, 2, "fits")
        converse(server.url, real.model, 6, "too long")
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, default_headers={"x-rotwatch-run": "openai"})
        client.chat.completions.create(model=real.model, messages=[{"role": "user", "content": "Hi"}], max_tokens=1)
        [loaded] = ollama.Client(server.url).ps().models
    query = "select task, (context_window, result) from runs join checks using (run_id) where kind = 'overflow'"
    assert dict(rotwatch.connect(tmp_path).sql(query).fetchall()) == {
        "fits": (1024, "passed"),
        "too long": (1024, "failed"),
        "openai": (loaded.context_length, "passed"),
    }
