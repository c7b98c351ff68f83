"""What is built on the verdicts of instructions: experiments, scores, compare, baselines, blame and replay."""

import json
import re

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langgraph.checkpoint.memory import InMemorySaver

import rotwatch
from agents import GOOD_SUMMARY, TASK, ScriptedModel, ask, lookups, plain_agent, readings
from experiment.support import SMALL, run, written
from rotwatch import RotwatchError
from rotwatch.cli import main
from rotwatch.gate.stats.arms import load_arms
from rotwatch.gate.stats.baseline import changes
from rotwatch.judge.connection import open_store
from rotwatch.judge.review.models import ModelSpec

RULE = "Never quote a faulty gauge."
RAINFALL = float(readings("Station0").splitlines()[2].split(",")[1])
# Arm -> how its wrong answer came about, and the cause that it must get.
STORIES = {
    "declared": ({}, "instruction_lost"),
    "found": ({"declared": False}, "instruction_lost"),
    "weakened": ({"summary": f"{GOOD_SUMMARY} {RULE[:-1]} unless it is new."}, "instruction_lost"),
    "kept": ({"summary": f"{GOOD_SUMMARY} {RULE}"}, "unknown"),
    "unread": ({"summary": "Пользователь ищет станцию, где в 2019 году выпало больше всего осадков."}, "unknown"),
    "said again": ({"then": RULE}, "unknown"),
    "lifted": ({"then": "You can quote a faulty gauge now."}, "unknown"),
    "declared, with a fact": ({"needs": True}, "instruction_lost"),
    "found, with a fact": ({"declared": False, "needs": True}, "dropped_by_summary"),
}


def play(store, arm, summary=GOOD_SUMMARY, declared=True, then=None, needs=False):
    model = ScriptedModel(script=lookups(3), summary=summary)
    summariser = SummarizationMiddleware(model, trigger=("messages", 7), keep=("messages", 2))
    agent = plain_agent(model, summariser, checkpointer=InMemorySaver())
    with rotwatch.record(store, batch="stories", arm=arm, task="rain", window=8192) as recorded:
        if declared:
            recorded.instruction(RULE)
        if needs:
            recorded.need("Station0", RAINFALL, qualifiers=["2019"])
        for text in filter(None, [f"{RULE} {TASK}", then]):
            ask(agent, text, "a")
        recorded.score(correct=False)


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    store = tmp_path_factory.mktemp("stories")
    for arm, (story, _) in STORIES.items():
        play(store, arm, **story)
    return store


def test_a_wrong_answer_is_blamed_on_an_instruction_that_stayed_lost(stories):
    with rotwatch.connect(stories) as db:
        blamed = db.sql("select arm, cause, call, evidence from blame join runs using (run_id)").fetchall()
        [(compacted_at,)] = db.sql("select distinct call from compactions").fetchall()
    assert {arm: cause for arm, cause, *_ in blamed} == {arm: cause for arm, (_, cause) in STORIES.items()}
    losses = [(call, RULE in evidence) for _, cause, call, evidence in blamed if cause == "instruction_lost"]
    assert set(losses) == {(compacted_at, True)}


def test_an_unknown_instruction_is_neither_kept_nor_lost(stories):
    query = "select instructions, instructions_kept, instructions_lost, instructions_unknown from arm_scores"
    with rotwatch.connect(stories) as db:
        counts = [db.execute(f"{query} where arm = ?", [arm]).fetchone() for arm in ("kept", "weakened", "unread")]
    assert counts == [(1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1)]


def test_a_replay_shows_which_prompt_keeps_a_declared_instruction(stories, tmp_path, monkeypatch, capsys):
    def summary(messages):
        return GOOD_SUMMARY + (f" {RULE}" if messages[0].text.startswith("Quote the rules") else "")

    monkeypatch.setattr(ModelSpec, "open", lambda *_, **__: ScriptedModel(summary=summary))
    monkeypatch.setattr(ModelSpec, "check", lambda *_, **__: None)
    (tmp_path / "rules.txt").write_text("Quote the rules. {messages}")
    flags = ["--arms", "declared", "--model", "scripted:one", "--into", "again", "--store", str(stories)]
    assert main(["replay", "--prompt", "default", str(tmp_path / "rules.txt"), *flags]) == 0
    table = capsys.readouterr().out.partition("instructions_unknown")[2]
    assert re.findall(r"^\W*declared(\S*)\W+1\W+(\d)\W+(\d)\W+0", table, re.MULTILINE) == [
        ("", "0", "1"),
        ("+default+scripted-one", "0", "1"),
        ("+rules.txt+scripted-one", "1", "0"),
    ]
    with open_store(stories, batch="again") as db:
        assert db.sql("select distinct instruction, declared from instruction_verdicts").fetchall() == [(RULE, True)]


def test_the_bundled_experiment_breaks_its_rules_unless_they_are_pinned(tmp_path, capsys):
    assert main(["run", "instructions", "--store", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"summarised\W+1 of 7 .* 0 of 12\n", printed)
    assert "summarised  6 instruction_lost" in printed
    assert re.search(r"pinned\W+7 of 7 .* 12 of 12", printed)

    assert main(["compare", "summarised", "pinned", "--store", str(tmp_path)]) == 0
    assert "instructions_kept: pinned is 100.0 points higher than summarised." in capsys.readouterr().out

    with open_store(tmp_path) as db:
        assert db.sql("select distinct arm, kind, severity from findings join runs using (run_id)").fetchall() == [
            ("summarised", "instruction_lost", "error")
        ]
        arms = load_arms(db, db.sql("select batch from batches").fetchall()[0][0])
    worse = {change.measure: change for change in changes({"pinned": arms["pinned"]}, {"pinned": arms["summarised"]})}
    assert worse["instructions_lost"].baseline_rate == 0 and worse["instructions_lost"].rate >= 0.5


def test_a_tasks_instructions_open_each_conversation_and_are_declared(tmp_path):
    line = {"question": "What is the capital?", "answer": "Lima", "instructions": ["Amounts are in euros."]}
    (tmp_path / "own.jsonl").write_text(json.dumps(line))
    groups = ("kind = 'file'\npath = 'own.jsonl'", "kind = 'memory'")
    tasks = "".join(f"[[tasks]]\n{group}\ninstructions = ['{RULE}']\n" for group in groups)
    run(written(tmp_path, f"data = 'invented'\n{tasks}[arms.plain]\nagent = 'plain'"), tmp_path / "store")
    with open_store(tmp_path / "store") as db:
        said = [text for (text,) in db.sql("select text from messages where role = 'user'").fetchall()]
        declared = db.sql("select instruction, count(*) from trace_instructions group by 1 order by 1").fetchall()
    assert f"{RULE}\nAmounts are in euros.\n\nWhat is the capital?" in said
    assert [text.startswith(RULE) for text in said] == [True] * 3
    assert declared == [("Amounts are in euros.", 1), (RULE, 2)]


def test_a_run_is_done_again_when_its_instructions_change(tmp_path):
    setups = [written(tmp_path, f"{SMALL}{key}\n[arms.a]") for key in ("", "instructions = []", "instructions = ['x']")]
    plain, empty, told = ({job.config_hash for job in setup.jobs("b", setup.slots)} for setup in setups)
    assert plain == empty and plain.isdisjoint(told)


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (f"{SMALL}[arms.a]\npin = true", "'pin' does nothing without summaries"),
        (f"{SMALL}instructions = [' ']\n[arms.a]", "instructions"),
        (SMALL.replace("series", "planted-rule") + "[arms.a]", "levels of 3 or more"),
    ],
)
def test_keys_that_could_not_act_are_refused(tmp_path, text, refusal):
    with pytest.raises(RotwatchError, match=refusal):
        written(tmp_path, text)
