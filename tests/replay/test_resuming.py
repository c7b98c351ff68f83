import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from replay.support import MODEL, command, commit_imported, copying, query, record_chain, summariser
from rotwatch.lab.experiment import job
from rotwatch.lab.replay.runner import sole_replayer
from rotwatch.trace.opening import store_at

REPLAYS = "select status, compactions, kept from run_metrics where arm != 'agent'"
WHOLE = [("finished", 3, 12)]
KILLED_AT_THE_THIRD = """
import os, signal, sys
from replay.support import *
with summariser(lambda prompt: os.kill(os.getpid(), signal.SIGKILL) if len(sent) == 3 else copying(prompt)) as sent:
    command("replay", sys.argv[1], *MODEL)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded")
    record_chain(path)
    query(path, "select 1")
    return path


@pytest.fixture
def store(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "store")


def calls_made(store, *arguments):
    with summariser() as prompts:
        assert command("replay", store, *MODEL, *arguments).status == 0
    return len(prompts)


def test_after_a_kill_only_the_missing_summary_is_asked_for(store):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_THIRD, store], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert calls_made(store) == 1
    assert query(store, REPLAYS) == WHOLE
    assert calls_made(store) == 0


def test_ctrl_c_keeps_the_summaries_so_far(store):
    with summariser(lambda prompt: KeyboardInterrupt() if len(sent) == 2 else copying(prompt)) as sent:
        assert command("replay", store, *MODEL).status == 130
    assert calls_made(store) == 2
    assert query(store, REPLAYS) == WHOLE


def test_a_passing_error_is_retried_and_another_stops_the_chain(store, monkeypatch):
    monkeypatch.setattr(job, "FIRST_RETRY_SECONDS", 0)
    errors = {1: httpx.ConnectError("refused"), 3: ValueError("no such key")}
    with summariser(lambda prompt: errors.get(len(sent)) or copying(prompt)) as sent:
        ended = command("replay", store, *MODEL)
    assert (ended.status, len(sent)) == (1, 3)
    assert "no such key" in ended.err
    assert query(store, REPLAYS) == [("failed", 1, 2)]
    assert calls_made(store) == 2


def test_an_edited_prompt_replaces_its_arm_and_another_limit_adds_one(store, tmp_path):
    prompt = tmp_path / "mine.txt"
    for text in ("Summarise: {messages}", "Be brief: {messages}"):
        prompt.write_text(text)
        assert calls_made(store, "--prompt", prompt) == 3
    assert query(store, REPLAYS) == WHOLE
    assert calls_made(store, "--prompt", prompt, "--max-tokens", 500) == 3
    assert query(store, REPLAYS) == WHOLE * 2


def test_the_replay_of_a_superseded_run_is_superseded(store):
    calls_made(store)
    [(old,)] = query(store, "select run_id from runs where arm = 'agent'")
    new = record_chain(store, supersedes=old)
    assert calls_made(store) == 3
    assert query(store, "select derived_from from runs where arm != 'agent'") == [(new,)]


def test_an_attempt_that_writes_nothing_leaves_the_finished_replay(store):
    calls_made(store)
    with summariser() as prompts:
        assert (command("replay", store, *MODEL, "--window", 300).status, prompts) == (1, [])
    assert query(store, REPLAYS) == WHOLE


def test_replaying_an_old_batch_does_not_turn_the_gate_to_it(store):
    commit_imported(store, "agent", ["Oslo: 763.5 mm"], batch="later")
    latest = []
    with summariser(lambda prompt: latest.append(store_at(store).latest_batch()) or copying(prompt)):
        assert command("replay", store, *MODEL, "--batch", "night").status == 0
    assert {*latest, store_at(store).latest_batch()} == {"later"}


def test_a_second_replay_into_one_batch_is_refused(store):
    with sole_replayer(store_at(store), "night"):
        ended = command("replay", store, *MODEL)
    assert ended.status == 2
    assert "another replay" in ended.err
