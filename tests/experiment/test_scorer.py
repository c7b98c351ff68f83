import json
import pickle
import sys
import threading
from dataclasses import replace

import pytest

import rotwatch
from agents import TASK, readings
from experiment import own_scorers
from experiment.support import SMALL, rows, run, written
from rotwatch import RotwatchError
from rotwatch.cli import main
from rotwatch.lab.experiment.job import run_job
from rotwatch.lab.experiment.limits import Watchdog
from rotwatch.lab.experiment.scorer import Scorer
from rotwatch.lab.experiment.spec import Limits

OWN = "experiment.own_scorers"
YEAR, VALUE = readings("Station0").splitlines()[12].split(",")
FACT = {"entity": "Station0", "value": float(VALUE), "qualifiers": [YEAR]}
RULE_ONLY = {"id": "rule", "question": TASK, "limit": 200, "facts": [FACT]}
LINES = [RULE_ONLY, RULE_ONLY | {"id": "matches", "answer": "done"}, RULE_ONLY | {"id": "differs", "answer": "Peru"}]
ALLOWING = "[policy]\nmax_failed_rate = 0.9"
BREAK_THE_RULE = ["generous", "forgetful", "delegating", "loop_of_functions", "loop_of_tools"]


def experiment(folder, scorer, agents=("careful",), lines=(RULE_ONLY,), more=""):
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, lines)))
    arms = "".join(f"[arms.{name}]\nagent = '{OWN}:{name}'\n" for name in agents)
    key = f"scorer = '{scorer}'\n" if scorer else ""
    return written(folder, f"{key}[[tasks]]\nkind = 'file'\npath = 'tasks.jsonl'\n{arms}{more}")


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored")
    run(experiment(folder, f"{OWN}:within_limit", ["careful", *BREAK_THE_RULE[:2]], LINES), folder / "store", workers=3)
    with rotwatch.connect(folder / "store") as db:
        yield db


def test_a_run_is_right_if_the_scorer_and_any_answer_agree(db):
    right = db.sql("select arm, task, strict_correct from runs where correct order by all").fetchall()
    assert right == [("careful", "matches", True), ("careful", "rule", None)]
    assert db.sql("select count(*) from runs where not correct and incomplete is null").fetchall() == [(7,)]


def test_a_model_that_the_scorer_asks_is_not_recorded(db):
    query = "select distinct count(*) from calls join runs using (run_id) where arm = 'careful' group by run_id"
    assert db.sql(query).fetchall() == [(3,)]


def test_blame_claims_no_more_than_it_knows_of_a_run_that_the_scorer_failed(db):
    blamed = {(row["arm"], row["task"]): row for row in rows(db, "from blame join runs using (run_id)")}
    assert {key: (row["cause"], f"{OWN}:within_limit" in row["evidence"]) for key, row in blamed.items()} == {
        ("careful", "differs"): ("in_plain_sight", False),
        ("generous", "differs"): ("in_plain_sight", False),
        ("generous", "matches"): ("unknown", True),
        ("generous", "rule"): ("unknown", True),
        ("forgetful", "differs"): ("dropped_by_summary", False),
        ("forgetful", "matches"): ("unknown", True),
        ("forgetful", "rule"): ("dropped_by_summary", True),
    }
    assert "No fact was declared" not in blamed["generous", "rule"]["evidence"]


def test_the_scorer_gets_the_line_the_whole_answer_and_the_calls_in_order(tmp_path):
    run(experiment(tmp_path, f"{OWN}:within_limit"), tmp_path / "store")
    calls = [
        {"name": "rainfall", "arguments": {"station": "Station0", "years": 25}, "result": readings("Station0")},
        {"name": "refund", "arguments": {"amount": 150}, "result": "Refunded 150."},
        {"name": "refund", "arguments": {"amount": 20}, "result": "Refunded 20."},
    ]
    assert own_scorers.given[-1] == (RULE_ONLY, own_scorers.DONE, calls)


@pytest.mark.parametrize("agent", BREAK_THE_RULE[1:])
def test_a_call_is_seen_once_though_the_final_state_lacks_it(tmp_path, agent):
    _, [outcome] = run(experiment(tmp_path, f"{OWN}:within_limit", [agent]), tmp_path / "store")
    refunds = [call for call in own_scorers.given[-1][2] if call["name"] == "refund"]
    assert refunds == [{"name": "refund", "arguments": {"amount": 500}, "result": "Refunded 500."}]
    assert outcome.correct is False


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("raises", 1, "raised ConnectionError: no grader"),
        ("exits", 1, "raised SystemExit"),
        ("forgets_to_return", 0, "returned None"),
        ("returns_text", 0, "returned 'False'"),
    ],
)
def test_a_faulty_scorer_fails_the_run_and_is_named_with_its_line(tmp_path, name, line, words):
    _, [outcome] = run(experiment(tmp_path, f"{OWN}:{name}"), tmp_path / "store")
    line += getattr(own_scorers, name).__code__.co_firstlineno
    assert f"own_scorers.py, line {line}: the scorer {OWN}:{name} {words}" in outcome.error
    assert (outcome.correct, outcome.attempts) == (None, 1)


def test_a_faulty_scorer_does_not_pass_as_an_allowed_failure(tmp_path, capsys):
    setup = experiment(tmp_path, f"{OWN}:within_limit", lines=[RULE_ONLY, {"question": TASK}], more=ALLOWING)
    run(setup, tmp_path / "store")
    assert main(["check", "--store", str(tmp_path / "store")]) == 2
    assert "scorer gave no verdict" in capsys.readouterr().out


def test_a_hung_scorer_is_left_behind(tmp_path):
    setup = experiment(tmp_path, f"{OWN}:hangs")
    with pytest.raises(RotwatchError, match=r"line \d+: .* did not return within limits.seconds"):
        setup.scorer.passes(setup.tasks["rule"], "", [], Watchdog(Limits(seconds=0.01), threading.Event()))
    own_scorers.released.set()


@pytest.mark.parametrize(
    ("scorer", "line", "message"),
    [
        (None, {"question": TASK}, "line 1: .* Add 'answer', or give the experiment a 'scorer'"),
        (None, LINES[1], "unknown key 'limit'"),
        (f"{OWN}:within_limit", RULE_ONLY | {"anwser": "Peru"}, "Did you mean 'answer'"),
        (f"{OWN}:careful", RULE_ONLY, r"function\(task, answer, tool_calls\)"),
        (f"{OWN}:waits", RULE_ONLY, "is async"),
        (f"{OWN}:nothing", RULE_ONLY, "could not load"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, scorer, line, message):
    with pytest.raises(RotwatchError, match=message):
        experiment(tmp_path, scorer, lines=[line])


def hashes(setup):
    return [job.config_hash for job in setup.jobs("b", setup.slots)]


def test_another_scorer_or_another_own_field_runs_a_task_again(tmp_path):
    cases = [("within_limit", 200), ("within_limit", 200), ("within_limit", 100), ("raises", 200)]
    setups = [experiment(tmp_path, f"{OWN}:{name}", lines=[RULE_ONLY | {"limit": limit}]) for name, limit in cases]
    assert len({digest for setup in setups for digest in hashes(setup)}) == 3


def test_an_edit_to_the_scorer_or_to_what_it_imports_changes_its_digest(tmp_path, monkeypatch):
    package = tmp_path / "a_shop"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    (package / "limits.py").write_text("LIMIT = 200\n")
    (package / "rules.py").write_text("from .limits import LIMIT\ndef score(task, answer, calls): return LIMIT > 0\n")
    (package / "unused.py").touch()

    def after_editing(name):
        with (package / name).open("a") as file:
            file.write("EDITED = True\n")
        sys.modules.pop("a_shop.rules", None)
        return Scorer.checked("a_shop.rules:score").digest

    first, *later = map(after_editing, ["unused.py", "unused.py", "rules.py", "limits.py"])
    assert later[0] == first and len(set(later)) == 3


def test_a_worker_with_another_version_of_the_scorer_refuses_the_job(tmp_path):
    setup = written(tmp_path, f"scorer = '{OWN}:passes_the_first_task'\n{SMALL}[arms.a]\nagent = 'plain'")
    job = pickle.loads(pickle.dumps(setup.jobs("b", setup.slots)[0]))
    with pytest.raises(RotwatchError, match="restart the worker"):
        run_job(replace(job, scorer=replace(job.scorer, digest="newer")), tmp_path / "store")
