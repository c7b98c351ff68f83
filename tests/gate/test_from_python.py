"""`rotwatch.check`, and the pytest fixture in a suite of its own."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import rotwatch
from agents import WINDOW, ScriptedModel, ask, plain_agent
from proxy.serving import bare_environment
from rotwatch.judge.connection import open_store
from rotwatch.trace.opening import store_at

SUITE = """
import pytest
from agents import WINDOW, ScriptedModel, ask, lookups, plain_agent, trimmed_agent, TASK

pytestmark = pytest.mark.rotwatch(window=WINDOW, store="traces")

def test_healthy(rotwatch_run):
    ask(plain_agent(ScriptedModel(script=lookups(1))))

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_async(rotwatch_run):
    await plain_agent(ScriptedModel(script=lookups(1))).ainvoke({"messages": [("user", TASK)]})

def test_falls_back(rotwatch_run):
    ask(trimmed_agent(ScriptedModel(script=lookups(20))))

def test_wrong_and_falls_back(rotwatch_run):
    ask(trimmed_agent(ScriptedModel(script=lookups(20))))
    assert "Lima" == "Quito"

@pytest.mark.rotwatch(policy={"severity": {"summary_fallback": "warning"}})
def test_only_warns(rotwatch_run):
    ask(trimmed_agent(ScriptedModel(script=lookups(20))))

def test_calls_no_model(rotwatch_run):
    pass

def test_skipped(rotwatch_run):
    pytest.skip("no key")

@pytest.mark.rotwatch(policy="missing.toml")
def test_bad_policy(rotwatch_run):
    pass
"""


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", "-o", "junit_logging=all", *options]
    environment = bare_environment(PYTHONPATH=str(Path(__file__).parents[1]))
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True).stdout
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    ends = ("failure", "error", "skipped")
    return output, {case.get("name"): [(end.tag, end.text) for end in case if end.tag in ends] for case in cases}


def test_the_fixture_gives_each_test_its_own_verdict_under_xdist(tmp_path):
    (tmp_path / "test_agent.py").write_text(SUITE)
    output, ends = run_pytest(tmp_path, "-n2", "-W", "error::UserWarning")
    assert {name: [tag for tag, _ in end] for name, end in ends.items()} == {
        **{name: [] for name in ("test_healthy", "test_async[asyncio]", "test_only_warns")},
        **{name: ["failure"] for name in ("test_falls_back", "test_wrong_and_falls_back", "test_calls_no_model")},
        "test_skipped": ["skipped"],
        "test_bad_policy": ["error"],
    }, output
    [(_, message)] = ends["test_falls_back"]
    assert "summary_fallback" in message and "trim_tokens_to_summarize=None" in message and "rotwatch show" in message
    assert "Quito" in ends["test_wrong_and_falls_back"][0][1] and "Captured rotwatch call" in output
    assert "WARNING summary_fallback" in output.partition("warnings summary")[2]
    assert len(store_at(tmp_path / "traces").batches()) == 1

    (tmp_path / "test_agent.py").write_text(SUITE.replace("ask(trimmed_agent", "ask(plain_agent"))
    assert run_pytest(tmp_path, "-k", "test_falls_back")[1] == {"test_falls_back": []}
    assert len(store_at(tmp_path / "traces").batches()) == 2


def test_a_suite_that_does_not_use_the_fixture_loads_no_library_for_it(tmp_path):
    loaded = "{name for name in sys.modules if name.startswith(('rotwatch', 'pyarrow', 'duckdb'))}"
    light = {"rotwatch", "rotwatch.pytest_plugin", "rotwatch.errors", "rotwatch.distributions"}
    (tmp_path / "test_other.py").write_text(f"import sys\ndef test_it(): assert {loaded} == {light}")
    assert run_pytest(tmp_path)[1] == {"test_it": []}


def test_a_batch_gets_the_verdict_of_the_command(check, store):
    verdict = rotwatch.check(store, batch="broken")
    assert (bool(verdict), verdict.status, str(verdict)) == (False, "failed", check("broken").out)
    assert "summary_fallback" in repr(verdict)


def test_a_run_is_judged_apart_from_its_batch(store):
    runs = dict(open_store(store, "broken").sql("select arm, run_id from runs").fetchall())
    assert rotwatch.check(store, run=runs["short"], policy={"arms": {"plain": {"control": ["overflow"]}}})
    assert rotwatch.check(store, run=runs["plain"]).status == "failed"
    for wrong in ({"run": "no such run"}, {"run": runs["short"], "batch": "healthy"}, {"policy": {"kind": []}}):
        with pytest.raises(rotwatch.RotwatchError):
            rotwatch.check(store, **wrong)


def test_a_run_is_still_held_to_the_earlier_requests_of_its_thread(tmp_path):
    for question in ("Where did it rain most?", "And the year before?"):
        with rotwatch.record(tmp_path, window=WINDOW) as run:
            ask(plain_agent(ScriptedModel()), question, thread="one")
    assert "thread_reset" in repr(rotwatch.check(tmp_path, run=run.id, policy={"severity": {"thread_reset": "error"}}))
