import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import rotwatch
from agents import WINDOW, ScriptedModel, ask, plain_agent
from rotwatch.cli import main
from rotwatch.gate import suites
from rotwatch.judge.connection import open_store
from rotwatch.resources import resource
from rotwatch.sources.recorder.recording import Recording
from rotwatch.trace.opening import store_at

CONTROLS = 'arms.plain.control = ["overflow"]\narms.trimmed.control = ["summary_fallback"]\n'


def one_run(store, **header):
    with Recording(store, {"arm": "a", "batch": "night", "context_window": WINDOW} | header):
        ask(plain_agent(ScriptedModel()))


def test_a_healthy_batch_passes_says_what_does_not_apply_and_leaves_nothing_behind(check, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    result = check("healthy")
    assert (result.code, result.err, result.warning) == (0, "", set())
    headline, *_, skipped = result.out.splitlines()
    assert headline.startswith("PASSED: batch healthy, 2 runs in 2 arms") and "did not apply" in skipped
    assert any("summary_missing" in kind for _, kind, _ in result.not_applicable)
    assert re.search("DOES NOT APPLY.*summary_missing.*trigger", check("healthy", None, "--verbose").out)
    assert list((tmp_path / "work").iterdir()) == []


def test_an_error_finding_fails_with_its_arm_run_call_and_remedy(check, store):
    result = check("broken")
    assert result.code == 1
    assert result.failed == {("finding", "overflow", "plain"), ("finding", "summary_fallback", "trimmed")}
    query = "select run_id, call from findings where kind = 'summary_fallback'"
    [(run_id, call)] = open_store(store, "broken").sql(query).fetchall()
    assert f"run {run_id}, task q1, call {call}: " in result.out
    assert "trim_tokens_to_summarize=None" in result.out


def test_failures_come_first_and_a_kind_that_failed_in_an_arm_did_apply_to_it(check):
    result = check("traffic", None, "--verbose")
    labels = re.findall(r"^(FAILED|CAN'T BE JUDGED|WARNING|DOES NOT APPLY) ", result.out, re.MULTILINE)
    assert list(dict.fromkeys(labels)) == ["FAILED", "CAN'T BE JUDGED", "WARNING", "DOES NOT APPLY"]
    assert ("finding", "summary_fallback", "a") in result.failed
    assert not re.search("DOES NOT APPLY.*summary_fallback", result.out)


def test_the_json_suites_are_what_decides(check, tmp_path, monkeypatch):
    shutil.copytree(resource("schemas"), tmp_path / "schemas")
    suite = tmp_path / "schemas" / "suites" / "findings.json"
    suite.write_text(suite.read_text().replace('"error"', '"nothing"'))
    monkeypatch.setattr(suites, "resource", lambda name: tmp_path / name if name == "schemas" else resource(name))
    assert check("broken").code == 0


def test_controls_that_raise_what_they_must_pass(check):
    result = check("broken", CONTROLS)
    assert result.code == 0
    excused = {note for note in result.note if note[0] == "finding"}
    assert excused == {("finding", "overflow", "plain"), ("finding", "summary_fallback", "trimmed")}


def test_a_control_fails_by_raising_nothing_or_something_else(check):
    result = check("broken", 'control = ["overflow"]')
    assert result.code == 1
    assert result.failed == {
        ("control", "overflow", "short"),
        ("control", "overflow", "trimmed"),
        ("finding", "summary_fallback", "trimmed"),
    }
    assert 'add it to "control"' in result.out


def test_severities_are_lowered_allowed_and_raised_by_arm(check):
    policy = 'severity = { overflow = "warning", summary_fallback = "allow" }\n'
    policy += 'arms.trimmed.severity.task_lost = "error"'
    result = check("broken", policy)
    assert result.failed == {("finding", "task_lost", "trimmed")}
    assert ("finding", "overflow", "plain") in result.warning
    assert ("finding", "summary_fallback", "trimmed") in result.note


def test_neither_a_fallback_nor_a_short_run_satisfies_needs_summaries(check):
    result = check("broken", "needs_summaries = true\narms.plain.needs_summaries = false\n" + CONTROLS)
    assert result.failed == {("needs_summaries", None, "short"), ("needs_summaries", None, "trimmed")}


def test_a_limit_may_be_reached_but_not_passed(check):
    at_limit = check("healthy", "max_dropped_rate = 0.5\nmax_wrong_rate = 0\narms.untrimmed.needs_summaries = true")
    assert at_limit.code == 0
    assert ("limit", "max_dropped_rate", "short") in at_limit.not_applicable
    over = check("healthy", "max_dropped_rate = 0.49\narms.short.max_wrong_rate = 0.1\narms.shrot = {}")
    assert over.failed == {("limit", "max_dropped_rate", "untrimmed")}
    assert over.unjudged == {("measurable limit", "max_wrong_rate", "short"), ("named arms", None, "shrot")}
    assert over.code == 1


def test_a_broken_limit_names_each_fact_and_a_command_that_shows_it(check, store, capsys):
    out = check("healthy", "max_dropped_rate = 0.49").out
    dropped = "select entity, value from fact_verdicts where verdict = 'dropped'"
    facts = open_store(store, "healthy").sql(dropped).fetchall()
    assert facts and all(re.search(f"call \\d+: The summary dropped {name}.* = {value}", out) for name, value in facts)
    assert "That is 50%, and the limit is 49%." in out
    assert main(shlex.split(re.search("See: rotwatch (.*)", out)[1])) == 0
    assert "Call " in capsys.readouterr().out


def test_a_declared_fact_that_no_lookup_holds_is_warned_of(check):
    result = check("misnamed")
    assert (result.code, result.warning) == (0, {("unseen facts", None, "a")})
    assert "1 of 3, such as The first station 2019" in result.out


def test_a_limit_on_facts_is_not_measured_on_found_ones(check):
    result = check("undeclared", "max_dropped_rate = 0")
    assert result.failed == set()
    assert result.unjudged == {("measurable limit", "max_dropped_rate", arm) for arm in ("forgetful", "inventive")}


def test_a_limit_that_measured_nothing_is_no_pass(check):
    result = check("broken", "max_dropped_rate = 1\narms.short.needs_summaries = false\n" + CONTROLS)
    assert result.code == 2
    assert result.unjudged == {("measurable limit", "max_dropped_rate", arm) for arm in ("plain", "trimmed")}


@pytest.mark.parametrize(
    ("batch", "policy", "rule", "words"),
    [
        ("uncounted", None, ("check", "overflow", "a"), "tokenizer="),
        ("one-crash", "max_failed_rate = 0.49", ("failed runs", None, "a"), "RuntimeError"),
        ("all-crash", "max_failed_rate = 1", ("failed runs", None, "a"), "must finish"),
        ("interrupted", None, ("unfinished runs", None, "a"), "killed"),
        ("no-call", None, ("model calls", None, "a"), "rotwatch record -- COMMAND"),
        ("incomplete", None, ("incomplete runs", None, "a"), "redact"),
    ],
)
def test_what_cannot_be_judged_exits_2_and_says_what_to_supply(check, batch, policy, rule, words):
    result = check(batch, policy)
    assert (result.code, result.unjudged) == (2, {rule})
    assert words in result.out


@pytest.mark.parametrize(
    ("batch", "policy", "shown"),
    [
        ("uncounted", 'allow_unknown = ["overflow"]', "NOTE overflow in arm a"),
        ("one-crash", "max_failed_rate = 0.5", "WARNING failed runs in arm a (1 run)"),
        ("control-crash", 'control = ["overflow"]', "WARNING failed runs in arm plain (1 run)"),
    ],
)
def test_what_the_policy_allows_is_still_shown(check, batch, policy, shown):
    result = check(batch, policy)
    assert result.code == 0
    assert shown in result.out


def test_the_plan_gives_the_policy_and_the_runs_that_must_be_there(check, tmp_path):
    store = tmp_path / "traces"
    slots = [{"arm": "a", "task": f"q{number}", "repeat": 1, "config_hash": "new"} for number in range(502)]
    store_at(store).write_plan("night", {"runs": slots, "policy": {"needs_summaries": True}})
    one_run(store, **slots[0])
    one_run(store, **slots[1] | {"config_hash": "old"})

    planned = check(at=store)
    assert (planned.code, planned.failed) == (1, {("needs_summaries", None, "a")})
    [missing] = [result for result in planned.results if result["rule"] == "planned runs"]
    assert {case["task"] for case in missing["cases"]} == {slot["task"] for slot in slots[1:]}
    assert "and 498 more" in planned.out and len(planned.out.splitlines()) < 30
    assert check(None, "", at=store).code == 2


def test_a_batch_is_as_old_as_its_last_run(check, tmp_path, monkeypatch):
    class Yesterday(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(UTC) - timedelta(hours=27)

    monkeypatch.setattr("rotwatch.sources.recorder.open_run.datetime", Yesterday)
    one_run(tmp_path / "traces")
    stale = check(None, None, "--max-age", "26h", at=tmp_path / "traces")
    assert (stale.code, stale.unjudged) == (2, {("max age", None, None)})
    assert "27.0 hours ago" in stale.out
    assert check(None, None, "--max-age", "1D 3.5h", at=tmp_path / "traces").code == 0


@pytest.mark.parametrize("age", ["26", "0h", "", "1y", "h", "26h!", "9" * 30 + "w"])
def test_an_age_that_is_no_length_of_time_is_refused(check, age):
    result = check("healthy", None, "--max-age", age)
    assert result.code == 2 and "like 90m, 26h" in result.err


def test_a_damaged_file_is_named_although_the_batch_was_judged_before(check, tmp_path):
    store = tmp_path / "traces"
    one_run(store)
    one_run(store)
    rotwatch.connect(store).close()
    file = next(store.rglob("calls.parquet"))
    file.write_bytes(file.read_bytes()[::-1])
    result = check(at=store)
    assert (result.code, result.unjudged) == (2, {("readable files", None, None)})
    assert str(file) in result.out


def test_a_batch_that_is_not_there_is_refused(check):
    result = check("no-such-batch")
    assert result.code == 2 and "no-such-batch" in result.out + result.err


def test_an_empty_store_replaces_the_files_of_an_earlier_pass(check, tmp_path):
    (tmp_path / "junit.xml").write_text("<testsuites/>")
    (tmp_path / "nothing").mkdir()
    result = check(None, None, "--junit", tmp_path / "junit.xml", at=tmp_path / "nothing")
    assert result.code == 2 and "holds no runs" in result.err
    assert "holds no runs" in ElementTree.parse(tmp_path / "junit.xml").find(".//error").text


def test_the_files_for_ci_agree_and_keep_trace_text_as_text(check, tmp_path):
    junit, markdown = tmp_path / "out" / "junit.xml", tmp_path / "out" / "summary.md"
    result = check("one-crash", "needs_summaries = true", "--junit", junit, "--markdown", markdown)
    assert "\x1b" not in result.out and "$arm" in result.out

    suite = ElementTree.parse(junit).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == (str(len(result.results)), "1", "1")
    assert suite.find("testcase[failure]").attrib == {"classname": "rotwatch.a", "name": "needs_summaries"}
    assert "</testcase><img src=x>" in suite.find(".//error").text

    page = MarkdownIt().render(markdown.read_text())
    assert "FAILED: batch one-crash" in page and "&lt;img src=x&gt;" in page
    assert not re.search("<img|<a |<h1", page)
