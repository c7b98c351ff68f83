"""The command as a user runs it, and the ways in which one fault could hide another."""

import json
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware

import rotwatch
from agents import ScriptedModel, ask, lookups, plain_agent, prompt_tokens, rainfall, trimmed_agent
from rotwatch.sources.recorder.recording import Recording

WINDOW = 16_384
# Runs the command, and ends it with 99 at the first attempt to look up or reach a host.
OFFLINE = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and os._exit(99))
from rotwatch.cli import main
sys.exit(main())
"""


@pytest.fixture(scope="module")
def summarised(tmp_path_factory):
    """One agent with the summariser's own default trim, and then with none."""
    store = tmp_path_factory.mktemp("trim") / "traces"
    for batch, trim in [("default", {}), ("untrimmed", {"trim_tokens_to_summarize": None})]:
        model, backend = ScriptedModel(script=lookups(44)), StateBackend()
        summariser = SummarizationMiddleware(
            model, backend=backend, trigger=("tokens", WINDOW * 85 // 100), token_counter=prompt_tokens, **trim
        )
        with rotwatch.record(store, batch=batch, arm="prod", window=WINDOW, trigger=0.85):
            ask(create_deep_agent(model, [rainfall], backend=backend, middleware=[summariser]))
    return store


def test_the_default_trim_fails_the_command_with_no_network_and_no_stray_file(summarised, tmp_path):
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PATH": os.environ["PATH"]}
    environment["XDG_CACHE_HOME"] = str(summarised.parent / "cache")
    result = subprocess.run(
        [sys.executable, "-c", OFFLINE, "check", "--store", summarised, "--batch", "default"],
        cwd=tmp_path,
        env=environment | {"GX_ANALYTICS_ENABLED": "true"},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (1, "")
    assert "summary_fallback in arm prod" in result.stdout and "trim_tokens_to_summarize=None" in result.stdout
    lines = result.stdout.splitlines()
    assert lines[0].startswith("FAILED: ")
    assert lines[2].startswith(("FAILED overflow in arm", "FAILED summary_fallback in arm"))
    assert sum("not apply" in line.lower() for line in lines) == 1
    assert list(tmp_path.iterdir()) == []


def test_the_same_agent_passes_untrimmed(check, summarised):
    result = check(None, "needs_summaries = true", at=summarised)
    assert (result.code, result.warning) == (0, {("other batches", None, None)})


def test_an_older_batch_does_not_pass_for_a_later_one_that_cannot_be_read(check, summarised, tmp_path):
    store = shutil.copytree(summarised, tmp_path / "traces")
    with rotwatch.record(store, batch="tonight"):
        pass
    [manifest] = store.glob("runs/tonight/*/manifest.json")
    manifest.write_text("")
    result = check(at=store)
    assert (result.code, result.unjudged) == (2, {("readable files", None, None)})
    assert str(manifest) in result.out


def test_a_failure_outranks_a_bad_suite_a_bad_baseline_and_an_unwritable_file(check, tmp_path):
    (tmp_path / "cut.json").write_text("{")
    result = check("broken", 'suites = ["cut.json"]', "--baseline", "typo", "--junit", tmp_path)
    assert (result.code, result.unjudged) == (1, {("cut", None, None), ("baseline", None, None)})
    assert "there is no batch 'typo'" in result.out and "cannot write" in result.err


def test_a_pass_that_could_not_be_written_exits_2(check, tmp_path):
    assert check("healthy", None, "--junit", tmp_path).code == 2


def test_a_suite_that_asks_for_a_finding_fails_when_there_is_none(check, tmp_path):
    expectation = {
        "type": "expect_column_distinct_values_to_contain_set",
        "kwargs": {"column": "kind", "value_set": ["overflow"]},
    }
    suite = {"name": "raises", "meta": {"view": "findings"}, "expectations": [expectation]}
    (tmp_path / "raises.json").write_text(json.dumps(suite))
    assert check("healthy", 'suites = ["raises.json"]').failed == {("raises", None, None)}


def test_a_fresh_batch_of_replays_does_not_stand_in_for_a_night(check, tmp_path):
    with Recording(tmp_path / "traces", {"batch": "trial", "source": "replay", "context_window": WINDOW}):
        ask(plain_agent(ScriptedModel()))
    result = check(None, None, "--max-age", "12h", "--junit", tmp_path / "junit.xml", at=tmp_path / "traces")
    assert (result.code, result.unjudged) == (2, {("max age", None, None)})
    # The batch met the other rule of that name.
    names = [case.get("name") for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase")]
    assert {"max age", "max age (2)"} <= set(names)


def test_an_arm_recorded_under_the_name_of_a_replay_is_gated(check, tmp_path):
    header = {"batch": "night", "context_window": WINDOW}
    for labels in ({"arm": "prod"}, {"arm": "prod+brief", "source": "replay"}):
        with Recording(tmp_path / "traces", header | labels):
            ask(plain_agent(ScriptedModel()))
    with Recording(tmp_path / "traces", header | {"arm": "prod+brief"}):
        ask(trimmed_agent(ScriptedModel(script=lookups(20))))
    result = check(None, None, at=tmp_path / "traces")
    assert result.code == 1
    assert ("finding", "summary_fallback", "prod+brief") in result.failed
