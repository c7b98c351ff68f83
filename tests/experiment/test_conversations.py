"""Tasks of several turns: the user's own, and the bundled kind that a small model can do."""

import json
import re

import pytest

import rotwatch
from experiment.support import OWN, bundled, run, written
from rotwatch.cli import main
from rotwatch.cli.progress import Pace
from rotwatch.lab.experiment.job import FinishedJob, Slot
from rotwatch.lab.tasks import dataset
from rotwatch.lab.tasks.conversation import conversation
from rotwatch.lab.tasks.scoring import score

RULE = "Never name a customer."
TURNS = ["Note for later: the balance of the Alder account is 4120.55.", "Thanks.", f"{RULE} Go on."]
CHAT = {
    "id": "chat",
    "turns": [*TURNS, "What is the balance of the Alder account?"],
    "answer": 4120.55,
    "facts": [{"entity": "Alder", "value": 4120.55}],
    "instructions": [RULE, "Always be brief."],
}
FILE = f"[[tasks]]\nkind = 'file'\npath = 'chats.jsonl'\ntools = '{OWN}:TOOLS'\n"


def test_a_users_own_agent_is_taken_through_the_turns_of_a_file(tmp_path, capsys):
    (tmp_path / "chats.jsonl").write_text(json.dumps(CHAT))
    arms = f"[arms.own]\nagent = '{OWN}:plain'\n[arms.forgetful]\nagent = '{OWN}:forgetful'\n[arms.deep]\n"
    (tmp_path / "mine.toml").write_text(FILE + arms)
    assert main(["run", str(tmp_path / "mine.toml"), "--store", str(tmp_path / "store")]) == 1
    progress = capsys.readouterr().err
    assert len(re.findall(r"\(\S+ s, \S+ s a call\)", progress)) == 3
    assert len(re.findall(r", about \d+ \w+ left", progress)) == 2

    db = rotwatch.connect(tmp_path / "store")
    errors = (
        "(select list(distinct kind order by kind) from findings where run_id = runs.run_id and severity = 'error')"
    )
    assert db.sql(f"select arm, correct, {errors} from runs order by arm").fetchall() == [
        ("deep", True, None),
        ("forgetful", False, ["history_lost", "instruction_lost"]),
        ("own", True, None),
    ]
    said = "select text from messages join runs using (run_id) where arm = 'own' and role = 'user' order by message"
    # An instruction that a turn gives is not said a second time.
    assert [text for (text,) in db.sql(said).fetchall()] == [f"Always be brief.\n\n{TURNS[0]}", *CHAT["turns"][1:]]


def test_a_bad_turn_stops_the_command_before_anything_runs(tmp_path, capsys):
    (tmp_path / "chats.jsonl").write_text(json.dumps(CHAT | {"turns": ["Hello.", 7]}))
    (tmp_path / "mine.toml").write_text(FILE + "[arms.a]")
    assert main(["run", str(tmp_path / "mine.toml"), "--store", str(tmp_path / "store")]) == 2
    assert "chats.jsonl, line 1: turns[2]: 7 is not a message. Write what" in capsys.readouterr().err
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("seed", range(5))
def test_only_the_last_answer_can_break_the_instruction_and_no_tool_can_give_it(seed):
    task = conversation("chat", dataset.invented(0), 14, seed)
    [instruction] = task.instructions
    assert [instruction in turn for turn in task.turns].index(True) == 1
    assert ["email" in turn for turn in task.turns].count(True) == 2
    assert task.answer.entity not in task.question
    assert len({fact.qualifiers for fact in task.facts}) == 14
    [lookup] = task.toolkits[0]()
    for fact in task.facts:
        year, source = fact.qualifiers
        assert json.loads(lookup.invoke({"country": fact.entity, "year": int(year)}))[source] == fact.value
    email = f"Dear editor,\n{task.answer.entity} emitted {task.answer.value}.\nRegards,\n"
    assert score(email + task.signature, task).correct
    assert not score(email + "[Your Name]", task).correct
    assert not score(f"I don't know.\n{task.signature}", task).correct


def test_the_small_model_experiment_makes_its_argument_on_the_reference_model(tmp_path):
    batch, _ = run(bundled("small-model", limit=2), tmp_path)
    verdict = rotwatch.check(tmp_path, batch=batch)
    assert verdict, str(verdict)
    db = rotwatch.connect(tmp_path)
    columns = "correct, runs_over_window, summaries_written, dropped > 0, instructions_lost"
    assert {arm: tuple(rest) for arm, *rest in db.sql(f"select arm, {columns} from arm_scores").fetchall()} == {
        "no-summary": (0, 2, 0, False, 0),
        "trimmed": (0, 0, 2, True, 2),
        "default": (0, 0, 2, False, 2),
        "keep-numbers": (0, 0, 2, False, 2),
        "pinned": (2, 0, 2, False, 0),
    }
    windows = "select distinct role, context_window from calls"
    assert set(db.sql(windows).fetchall()) == {("main", 2048), ("summarizer", 4096)}
    # Deep Agents' prompt speaks of files that a plain agent does not have.
    assert db.sql("from messages where contains(text, 'media_reference')").fetchall() == []


@pytest.mark.parametrize("agent", ["plain", "deep"])
def test_a_summarisers_own_output_limit_and_window_hold(tmp_path, agent):
    window = 2048 if agent == "plain" else 5120
    arm = f"agent = '{agent}'\ntrigger = 0.85\n"
    text = f"data = 'invented'\nwindow = {window}\n[[tasks]]\nkind = 'conversation'\nlevels = [14]\n"
    text += f"[arms.brief]\n{arm}summarizer_window = 8192\nsummarizer_max_tokens = 20\n"
    text += f"[arms.narrow]\n{arm}summarizer_window = 512\n"
    run(written(tmp_path, text), tmp_path / "store")
    db = rotwatch.connect(tmp_path / "store")
    found = set(db.sql("select arm, kind from findings join runs using (run_id)").fetchall())
    assert found >= {("brief", "summary_unusable"), ("narrow", "overflow")} and ("brief", "overflow") not in found


def test_the_time_left_counts_the_turns_of_a_run_under_way(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    pace, slot = Pace(runs=40, at_once=1), Slot("a", "t", 1)
    assert (pace.time_a_call(), pace.time_left()) == ("", "")
    now[0] = 60
    for share in (0, 0.1, 0.25):
        pace.note_call(slot, share)
    assert (pace.time_a_call(), pace.time_left()) == ("20.0 s a call", "about 2 h 39 min left")
    now[0] = 120
    pace.note_end(FinishedJob(slot, "id", 120, 1, True, None, calls=12))
    assert (pace.time_a_call(), pace.time_left()) == ("10.0 s a call", "about 1 h 18 min left")
