"""Each query of sql/examples/ gives the known answer on runs with known losses."""

import pytest

import rotwatch
from report.made_runs import FALLBACK, commit, made_run, night_of_runs
from rotwatch.resources import resource

# Example -> values of its first row.
ANSWERS = {
    "accuracy_after_compaction": {"arm": "careful", "compacted": True, "correct_rate": 1},
    "best_arm": {"arm": "careful", "correct": 2, "scored": 2},
    "cost_of_compaction": {"arm": "careful", "compactions": 2, "unpriced": 2, "cost": None},
    "calls_cut_by_the_provider": {"arm": "plain", "context_window": 1024, "reported_tokens": 974},
    "closest_to_the_window": {"arm": "tight"},
    "facts_dropped_most": {"entity": "Cromer", "dropped": 2, "judged": 4},
    "first_night_of_each_finding": {"arm": "plain", "kind": "overflow", "first_batch": "2026-03-02"},
    "largest_tools": {"tool": "rain", "results": 60},
    "misstated_values": {"entity": "Braemar", "true_value": "1093.7", "stated": "1930.7"},
    "silent_fallbacks": {"arm": "trimmed", "summary": FALLBACK},
    "undecided_checks": {"arm": "careful", "kind": "request_invented", "runs_undecided": 2},
    "why_answers_were_wrong": {"arm": "lossy", "task": "rain-0"},
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    commit(store, [made_run("bare", None, bare=True), made_run("tight", "rain-0", window=3000, correct=None)])
    commit(store, night_of_runs(1))
    return rotwatch.connect(store)


# These runs use no cache. tests/test_costs.py has some that do.
EXAMPLES = [file for file in sorted(resource("sql").glob("examples/*.sql")) if file.stem != "cache_misses"]


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_example(db, file):
    result = db.sql(file.read_text(encoding="utf-8"))
    first = dict(zip(result.columns, result.fetchall()[0], strict=True))
    assert {column: first[column] for column in ANSWERS[file.stem]} == ANSWERS[file.stem]
