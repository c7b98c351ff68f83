"""A store of each released format, kept byte for byte as that release wrote it, must open whole."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import rotwatch
from rotwatch.cli import main
from rotwatch.trace.schema import FORMAT


@pytest.fixture(params=range(1, FORMAT + 1))
def store(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats" / str(request.param), tmp_path / "store")


def figures(store):
    db = rotwatch.connect(store)
    assert db.sql("from store_problems").fetchall() == []
    for view in ("calls", "messages", "prompts", "tool_results", "compactions", "fact_verdicts"):
        assert db.table(view).fetchall()
    query = "select arm, status, correct, model_calls, silent_fallbacks, kept, dropped from run_metrics order by arm"
    return db.sql(query).fetchall()


def test_it_opens_whole_before_and_after_packing(store):
    expected = [
        ("killed", "unfinished", None, 2, 0, 0, 0),
        ("trimmed", "finished", False, 5, 1, 0, 0),
        ("untrimmed", "finished", True, 5, 0, 1, 1),
    ]
    assert figures(store) == expected
    assert main(["pack", "--store", str(store)]) == 0
    assert figures(store) == expected


def test_its_plan_and_policy_still_gate_it(store):
    assert main(["check", "--batch", "night", "--store", str(store)]) == 0


def test_polars_reads_it_unaided(store):
    calls = pl.scan_parquet(store / "runs/*/*/calls.parquet").unique(["run_id", "call"]).collect()
    assert calls["run_id"].n_unique() == 3
