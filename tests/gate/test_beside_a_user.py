"""The gate shares Great Expectations with a user's own suites and code."""

import json
import subprocess
import sys

SPREAD = {
    "type": "expect_column_kl_divergence_to_be_less_than",
    "kwargs": {"column": "arm", "partition_object": {"values": ["short", "untrimmed"], "weights": [0.99, 0.01]}},
}
AS_A_COMMAND = """
from rotwatch.cli import main
main()
"""
BESIDE_A_USER = """
import gc, sys, rotwatch
assert rotwatch.check(sys.argv[1], batch="healthy")
assert gc.isenabled() and not gc.get_freeze_count()

import great_expectations as gx, pandas
context = gx.get_context(mode="ephemeral")
rows = context.data_sources.pandas_default.read_dataframe(pandas.DataFrame({"a": ["{}", "[]"]}))
expectation = gx.expectations.ExpectColumnValuesToMatchJsonSchema(column="a", json_schema={"type": "object"})
assert rows.validate(expectation).result["unexpected_count"] == 1
assert rotwatch.check(sys.argv[1], batch="healthy")
from great_expectations.data_context import project_manager
assert project_manager.get_expectations_store() is context.expectations_store
"""


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0 and ("Metrics" not in done.stderr or code == BESIDE_A_USER), done.stderr
    return done.stdout


def test_the_command_loads_what_a_users_suite_needs(store, tmp_path):
    spread = SPREAD | {"kwargs": SPREAD["kwargs"] | {"threshold": 0.1}}
    for name, expectation in {"spread": spread, "typo": {"type": "expect_column_to_exst", "kwargs": {}}}.items():
        suite = {"name": name, "meta": {"view": "runs"}, "expectations": [expectation]}
        (tmp_path / f"{name}.json").write_text(json.dumps(suite))
    (tmp_path / "policy.toml").write_text('suites = ["spread.json", "typo.json"]')
    out = python(AS_A_COMMAND, "check", "--store", store, "--batch", "healthy", "--policy", tmp_path / "policy.toml")
    assert "FAILED spread" in out and "observed 1.61" in out
    assert "Did you mean 'expect_column_to_exist'" in out


def test_a_users_own_great_expectations_is_whole_and_keeps_its_context(store):
    python(BESIDE_A_USER, store)
