import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import ollama
import pytest

import rotwatch
from experiment import own_agents
from experiment.support import OWN, SMALL, rows, run, written
from rotwatch import RotwatchError
from rotwatch.judge.connection import open_store
from rotwatch.lab.experiment import job
from rotwatch.lab.experiment.batch import open_batch
from rotwatch.trace.opening import store_at

TWO_ARMS = SMALL + "[arms.a]\nagent = 'plain'\n[arms.b]\nagent = 'plain'\ninstructions = 'Be brief.'\n"


def stored(store, query):
    with rotwatch.connect(store) as db:
        return rows(db, query)


def test_arms_are_interleaved_in_a_seeded_order(tmp_path):
    def order(seed):
        setup = written(tmp_path, f"seed = {seed}\nrepeats = 4\n" + TWO_ARMS)
        return [planned.slot for planned in setup.jobs("b", setup.slots)]

    slots = order(0)
    assert slots == order(0) != order(1)
    assert len(set(slots)) == 16
    assert all(first[1:] == second[1:] for first, second in zip(slots[::2], slots[1::2], strict=True))
    assert {slot.arm for slot in slots[::2]} == {"a", "b"}


def test_a_job_can_be_sent_elsewhere(tmp_path):
    setup = written(tmp_path, TWO_ARMS)
    sent = pickle.loads(pickle.dumps(setup.jobs("b", setup.slots)[0]))
    assert job.run_job(sent, tmp_path / "elsewhere").correct
    assert len(store_at(tmp_path / "elsewhere").contents("b").segments) == 1


def test_a_named_batch_grows_and_only_a_changed_arm_runs_again(tmp_path):
    store = tmp_path / "store"
    _, first = run(written(tmp_path, TWO_ARMS, arms=["a"], limit=1), store, "night")
    _, rest = run(written(tmp_path, TWO_ARMS), store, "night", workers=3)
    _, again = run(written(tmp_path, TWO_ARMS.replace("brief", "exact")), store, "night")
    assert (len(first), len(rest), [outcome.slot.arm for outcome in again]) == (1, 3, ["b", "b"])
    held = stored(store, "select arm, task, config_hash from runs order by all")
    planned = store_at(store).plans()["night"]["runs"]
    assert [tuple(row.values()) for row in held] == sorted((p["arm"], p["task"], p["config_hash"]) for p in planned)
    with pytest.raises(RotwatchError, match="no longer has"):
        run(written(tmp_path, SMALL + "[arms.a]"), store, "night")


def test_a_finished_batch_is_not_resumed_and_records_its_settings(tmp_path):
    setup = written(tmp_path, "seed = 5\n" + TWO_ARMS, arms=["a"], limit=1)
    (first, _), (second, outcomes) = run(setup, tmp_path / "store"), run(setup, tmp_path / "store")
    assert first != second
    assert len(outcomes) == 1
    settings = store_at(tmp_path / "store").plans()[first]["settings"]
    assert (settings["seed"], settings["data_hash"]) == (5, setup.data.digest)
    assert "deepagents" in settings["versions"]


def test_a_second_process_may_not_join_a_running_batch(tmp_path):
    setup = written(tmp_path, TWO_ARMS)
    with open_batch(setup, store_at(tmp_path / "store")), pytest.raises(RotwatchError, match="already running"):
        run(setup, tmp_path / "store")


def test_failures_are_retried_or_recorded_and_never_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr(own_agents, "faults", [ollama.ResponseError("busy", 503), httpx.ReadError("reset")])
    arms = "".join(f"[arms.{name}]\nagent = '{OWN}:{name}'\n" for name in ("flaky", "unreachable", "broken", "plain"))
    _, outcomes = run(written(tmp_path, SMALL + arms, limit=1), tmp_path / "store")
    run(written(tmp_path, SMALL + "[arms.steps]\n[limits]\nsteps = 1", limit=1), tmp_path / "store")
    slow = SMALL + f"[arms.seconds]\nagent = '{OWN}:hangs'\n[limits]\nseconds = 0.5"
    run(written(tmp_path, slow, limit=1), tmp_path / "store")

    attempts = {outcome.slot.arm: outcome.attempts for outcome in outcomes}
    assert attempts == {"flaky": 3, "unreachable": 4, "broken": 1, "plain": 1}
    runs = stored(tmp_path / "store", "select arm, status, correct, error from runs order by arm")
    assert [(row["arm"], row["status"], row["correct"]) for row in runs] == [
        ("broken", "failed", None),
        ("flaky", "finished", True),
        ("plain", "finished", True),
        ("seconds", "failed", None),
        ("steps", "failed", None),
        ("unreachable", "failed", None),
    ]
    assert "limits.seconds" in runs[3]["error"]
    assert "limits.steps" in runs[4]["error"]


def test_own_tasks_and_tools_serve_own_and_built_in_agents(tmp_path):
    question = "Which of these countries had the highest co2 in 2010?\nCountries: Peru; Chile"
    tasks = [{"id": answer, "question": question, "answer": answer} for answer in ("Chile, 5.5", "Peru, 4.5")]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    text = f"[[tasks]]\nkind = 'file'\npath = 'tasks.jsonl'\ntools = '{OWN}:TOOLS'\n"
    _, outcomes = run(written(tmp_path, text + f"[arms.deep]\n[arms.own]\nagent = '{OWN}:plain'"), tmp_path / "store")
    assert len(outcomes) == 4
    assert all(outcome.correct is (outcome.slot.task == "Chile, 5.5") for outcome in outcomes)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["ctrl-c", "kill-9"])
def test_a_stopped_batch_resumes_with_no_run_lost_or_doubled(tmp_path, stop, status):
    setup = written(tmp_path, "repeats = 2\n" + SMALL + f"[arms.a]\nagent = '{OWN}:hangs_on_third_run'")
    store, marker = tmp_path / "store", tmp_path / "hanging"
    # A test runner in the background hands its children an ignored SIGINT.
    program = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from rotwatch.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "run", tmp_path / "mine.toml", "--store", store]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], env=os.environ | {"HANG_MARKER": marker}) as child:
        try:
            while not marker.exists() and child.poll() is None:
                time.sleep(0.05)
            child.send_signal(stop)
            assert child.wait(60) == status
        finally:
            child.kill()
    (stopped,) = store_at(store).plans()

    resumed, outcomes = run(setup, store)
    assert (resumed, len(outcomes)) == (stopped, 2)
    runs = stored(store, "select task, repeat, status from runs")
    assert len(runs) == len({(row["task"], row["repeat"]) for row in runs}) == 4
    assert {row["status"] for row in runs} == {"finished"}


def test_a_factory_with_its_own_model_is_not_taken_for_the_reference_model(tmp_path):
    arms = "".join(f"[arms.{name}]\nagent = '{OWN}:{name}'\n" for name in ("plain", "with_its_own_model"))
    run(written(tmp_path, SMALL + arms, limit=1), tmp_path / "store")
    query = "select arm, model, count(tokens) > 0 from runs join trace_messages using (run_id) group by all order by 1"
    found = open_store(tmp_path / "store").sql(query).fetchall()
    assert found == [("plain", "reference", True), ("with_its_own_model", "scripted", False)]


def test_misspelt_tools_are_refused_before_any_run(tmp_path):
    (tmp_path / "tasks.jsonl").write_text('{"question": "Which?", "answer": "Peru"}')
    tasks = f"[[tasks]]\nkind = 'file'\npath = 'tasks.jsonl'\ntools = '{OWN}:TOOL'\n[arms.a]\n"
    with pytest.raises(RotwatchError, match=r"could not load .*:TOOL"):
        written(tmp_path, tasks)
