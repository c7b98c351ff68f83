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


def test_runs_in_format_1_are_grouped_anew(tmp_path):
    """Format 1 holds each replaced history here as a new conversation, and the swallowed error as a finished run."""
    db = rotwatch.connect(shutil.copytree(Path(__file__).parent / "formats" / "1-own-loops", tmp_path / "store"))
    query = """select arm, status, compactions,
            (select list(kind) from findings where run_id = m.run_id and severity = 'error')
        from run_metrics as m order by arm"""
    assert db.sql(query).fetchall() == [
        ("loop_goes_back_to_the_question", "finished", 0, ["history_lost"]),
        ("loop_has_everything_condensed", "finished", 1, None),
        ("loop_is_sampled_three_times", "finished", 0, None),
        ("loop_puts_an_error_in_place_of_everything", "finished", 1, ["summary_fallback"]),
        ("provider_error_becomes_the_answer", "failed", 0, None),
    ]
