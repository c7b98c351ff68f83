"""Floors on answers, and the limits that let a service's traffic be judged."""

import json
import time
from xml.etree import ElementTree

import duckdb
import pytest

import rotwatch
from agents import WINDOW, ScriptedModel, ask, lookups, plain_agent, trimmed_agent
from rotwatch.gate import check as gate


def test_traffic_passes_within_its_limits_and_what_was_allowed_is_shown(check):
    result = check("traffic", "max_unfinished_rate = 0.25\nmax_finding_rate = { summary_fallback = 0.25 }")
    assert result.code == 0
    assert {("unfinished runs", None, "a"), ("finding", "summary_fallback", "a")} <= result.warning


def test_traffic_past_its_limits_does_not_pass(check):
    policy = "max_unfinished_rate = 0.2\nmax_finding_rate = { summary_fallback = 0.9, task_lost = 0.1 }\n"
    result = check("traffic", policy + "arms.a.max_finding_rate = { summary_fallback = 0.2 }")
    assert result.unjudged == {("unfinished runs", None, "a")}
    # A kind that only warns by default is held to a limit too.
    kinds = ("summary_fallback", "task_lost")
    assert result.failed == {(rule, kind, "a") for rule in ("finding", "max_finding_rate") for kind in kinds}
    assert "1 of 4 runs, a rate of 0.25 against a limit of 0.2" in result.out


def test_whatever_the_limits_one_run_must_finish(check):
    result = check("cancelled-and-crashed", "max_unfinished_rate = 1\nmax_failed_rate = 1")
    assert result.unjudged == {("unfinished runs", None, "a"), ("failed runs", None, "a")}


@pytest.mark.parametrize(("limit", "code"), [(0.25, 2), (0.5, 0)])
def test_an_unknown_result_is_excused_only_if_the_limit_has_room_for_it(check, limit, code):
    assert check("one-uncounted", f"max_finding_rate.overflow = {limit}").code == code


def test_a_floor_may_be_reached_and_needs_scores(check):
    result = check("scored", "min_correct_rate = 0.5")
    assert result.failed == {("min_correct_rate", None, "bad")}
    assert result.unjudged == {("measurable floor", None, "unscored")}
    assert ("min_correct_rate", None, "a") in result.warning


def test_an_arm_with_nothing_right_or_kept_is_warned_of_with_no_policy(check):
    result = check("scored")
    assert result.code == 0
    assert {each for each in result.warning if each[0] != "finding"} == {
        ("answers", None, "bad"),
        ("facts", None, "bad"),
    }


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    store = tmp_path_factory.mktemp("nights")
    for batch, hours_ago, build in [("old", 72, trimmed_agent), ("night", 6, trimmed_agent), ("day", 1, plain_agent)]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", lambda then=time.time() - 3600 * hours_ago: then)  # noqa: B008
            with rotwatch.record(store, batch=batch, arm=batch, window=WINDOW):
                ask(build(ScriptedModel(script=lookups(1 if batch == "day" else 20))))
    return store


def test_a_bare_check_names_the_recent_batch_that_it_left_out(check, nights):
    result = check(at=nights)
    assert (result.code, result.warning) == (0, {("other batches", None, None)})
    assert "Left out, and recent: night." in result.out


def test_since_gates_every_recent_batch(check, nights, tmp_path):
    policy = "arms.day.max_failed_rate = 0.1"
    result = check(None, policy, "--since", "24h", "--junit", tmp_path / "junit.xml", at=nights)
    assert (result.code, result.failed, result.unjudged) == (1, {("finding", "summary_fallback", "night")}, set())
    assert result.out.startswith("FAILED: batches night, day, 2 runs in 2 arms")
    assert json.loads((tmp_path / "check.json").read_text())["batches"] == ["night", "day"]
    [failed] = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase[failure]")
    assert failed.get("classname") == "rotwatch.night.night"


@pytest.mark.parametrize(("hours_between", "code"), [(0.1, 1), (20, 0)])
def test_a_job_that_crosses_midnight_is_gated_whole(check, tmp_path, monkeypatch, hours_between, code):
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda then=time.time() - 3600 * hours_between: then)  # noqa: B008
        with rotwatch.record(tmp_path / "store", batch="2026-12-31", window=WINDOW):
            ask(trimmed_agent(ScriptedModel(script=lookups(20))))
    with rotwatch.record(tmp_path / "store", batch="2027-01-01", window=WINDOW):
        ask(plain_agent(ScriptedModel(script=lookups(1))))
    assert check(at=tmp_path / "store").code == code


def test_a_time_with_no_batch_is_no_pass(check, nights):
    assert check(None, None, "--since", "10m", at=nights).unjudged == {("since", None, None)}


def test_a_fault_in_the_database_exits_2_and_replaces_the_last_result(check, monkeypatch):
    def out_of_memory(*_, **__):
        duckdb.connect(config={"memory_limit": "1MB"}).execute("select list(range) from range(10000000)").fetchall()

    monkeypatch.setattr(gate, "open_store", out_of_memory)
    result = check("healthy")
    assert (result.code, result.unjudged) == (2, {("input", None, None)})
    assert "OutOfMemory" in result.err


def test_a_gate_that_is_stopped_leaves_no_earlier_pass(check, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (tmp_path / "check.json").write_text('{"status": "passed", "results": []}')
    monkeypatch.setattr(gate, "open_store", interrupt)
    assert check("healthy").unjudged == {("input", None, None)}
