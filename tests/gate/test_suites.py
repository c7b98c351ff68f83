"""Users' own suites, on the batch with one short run and one that summarised."""

import json
import re
from pathlib import Path

import great_expectations as gx
import pytest

from rotwatch import RotwatchError
from rotwatch.gate.suite_files import load_suite
from rotwatch.gate.validation import Validator
from rotwatch.judge.connection import open_store


def between(column, **more):
    extras = {key: more.pop(key) for key in ("meta", "severity") if key in more}
    return {"type": "expect_column_values_to_be_between", "kwargs": {"column": column, **more}, **extras}


def suite(view, *expectations):
    return json.dumps({"name": "mine", "meta": {"view": view}, "expectations": expectations})


@pytest.fixture(scope="module")
def validator(store):
    return Validator(open_store(store, "healthy"))


@pytest.fixture
def results(validator, tmp_path):
    def run(text, arm=None):
        (tmp_path / "suite.json").write_text(text)
        return [result for check in load_suite(tmp_path / "suite.json") for result in validator.results(check, arm)]

    return run


NO_ARM = {"row_condition": {"type": "comparison", "column": {"name": "arm"}, "operator": "==", "parameter": "none"}}
NO_REFETCH = {"type": "expect_column_values_to_not_be_in_set", "kwargs": {"column": "kind", "value_set": ["refetch"]}}
MEAN_CALLS = {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "model_calls", "max_value": 3}}
SCORED = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "correct"}}


@pytest.mark.parametrize(
    ("view", "expectation", "outcomes"),
    [
        ("run_metrics", between("model_calls", max_value=99), [("passed", None)]),
        ("run_metrics", between("model_calls", max_value=3), [("failed", "untrimmed")]),
        ("run_metrics", between("model_calls", max_value=3, mostly=0.5), [("passed", None)]),
        ("run_metrics", between("model_calls", max_value=3, severity="warning"), [("warning", "untrimmed")]),
        ("run_metrics", MEAN_CALLS, [("failed", None)]),
        ("calls", between("call", max_value=3), [("failed", "untrimmed")]),
        ("runs", between("trigger", max_value=1), [("unjudged", "short"), ("unjudged", "untrimmed")]),
        ("runs", between("trigger", max_value=1, meta={"allow_null": True}), [("unjudged", None)]),
        ("runs", SCORED, [("failed", "short"), ("failed", "untrimmed")]),
        ("arm_scores", between("kept_rate", min_value=0.9), [("unjudged", "short"), ("failed", "untrimmed")]),
        ("arm_scores", between("kept_rate", min_value=0.5, meta={"allow_null": True}), [("passed", None)]),
        ("run_metrics", between("model_calls", max_value=3, **NO_ARM), [("unjudged", None)]),
        ("planned_runs", between("repeat", max_value=3), [("unjudged", None)]),
        ("planned_runs", between("repeat", max_value=3, meta={"when_empty": "pass"}), [("passed", None)]),
        ("findings", NO_REFETCH, [("passed", None)]),
    ],
)
def test_nothing_passes_on_no_rows_or_on_nulls_unless_it_says_so(results, view, expectation, outcomes):
    found = [(result.outcome, result.arm) for result in results(suite(view, expectation))]
    assert sorted(found, key=str) == sorted(outcomes, key=str)


@pytest.mark.parametrize(("view", "column"), [("run_metrics", "model_calls"), ("calls", "call")])
def test_a_suite_for_one_arm_sees_only_its_rows(results, view, column):
    text = suite(view, between(column, max_value=3))
    assert [results(text, arm)[0].outcome for arm in ("short", "untrimmed")] == ["passed", "failed"]


def test_a_suite_saved_by_great_expectations_is_read(results):
    expectation = gx.expectations.ExpectColumnValuesToBeBetween(column="model_calls", max_value=3)
    saved = gx.ExpectationSuite("saved", [expectation], meta={"view": "run_metrics"}).to_json_dict()
    [result] = results("\ufeff" + json.dumps(saved))
    assert (result.outcome, result.cases[0].evidence) == ("failed", "model_calls is 17")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("[]", "valid dictionary"),
        (suite("runs"), "at least 1 item"),
        (json.dumps({"name": "a", "expectations": [SCORED]}), "name the view"),
        (suite("run_metric", SCORED), "Did you mean 'run_metrics'"),
        (suite("runs", between("second", max_value=1)), "Did you mean 'seconds'"),
        (suite("runs", between("seconds", max_valu=1)), "max_valu"),
        (suite("runs", between("arm", max_value=1)), "could not be run"),
        (suite("runs", between("seconds", max_value={"$PARAMETER": "x"})), "could not be run"),
        (suite("runs", SCORED, {"type": "expect_column_to_exst", "kwargs": {}}), "2: there is no type.*to_exist"),
        (suite("runs", {"kwargs": {}}), 'needs a "type"'),
        (suite("runs", SCORED | {"meta": 1}), "expectation 1"),
        (suite("runs", SCORED | {"severity": "fatal"}), "expectation 1"),
    ],
)
def test_a_bad_suite_is_refused_by_name(results, text, message):
    with pytest.raises(RotwatchError, match=f"suite.json.*{message}"):
        results(text)


def test_the_documented_suite_and_policy_work_together(check, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "gate.md").read_text()
    [documented], [policy, *_] = (
        re.findall(f"```{language}\n(.*?)```", page, re.DOTALL) for language in ("json", "toml")
    )
    (tmp_path / "cost.json").write_text(documented.replace('"max_value": 40', '"max_value": 4'))
    (tmp_path / "typo.json").write_text(suite("rns", SCORED))
    result = check("broken", f'suites = ["typo.json"]\n{policy}suites = ["cost.json"]')
    assert ("cost", None, "plain") in result.failed and ("cost", None, "trimmed") not in result.failed
    assert ("mine", None, None) in result.unjudged
    assert re.search(r"Remedy: Look for a loop with: rotwatch show [0-9a-f]+\n", result.out)


def test_a_misspelt_key_in_meta_is_refused_and_a_note_is_not(results):
    with pytest.raises(RotwatchError, match="Did you mean 'when_empty'"):
        results(suite("findings", NO_REFETCH | {"meta": {"when_emty": "unjudged"}}))
    assert results(suite("findings", NO_REFETCH | {"meta": {"owner": "evals"}}))[0].outcome == "passed"


def test_values_that_met_an_expectation_do_not_speak_for_others(validator, tmp_path):
    (tmp_path / "suite.json").write_text(suite("run_metrics", between("model_calls", max_value=3)))
    [check] = load_suite(tmp_path / "suite.json")
    outcomes = [validator.results(check, arm)[0].outcome for arm in ("short", "untrimmed") * 2]
    assert outcomes == ["passed", "failed"] * 2
