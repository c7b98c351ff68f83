"""`rotwatch compare`, `check --baseline` and the views of rates, on recorded runs."""

import re
from contextlib import suppress

import pytest

import agents
from agents import WINDOW, ScriptedModel, ask, lookups
from rotwatch.cli import main
from rotwatch.gate.stats.arms import load_arms
from rotwatch.gate.stats.compare import compare
from rotwatch.judge.connection import open_store
from rotwatch.sources.recorder.recording import Recording

RAINFALL = agents.readings("Station0").splitlines()[2].split(",")[1]
KEEPING = f"{agents.GOOD_SUMMARY} In 2019 Station0 had {RAINFALL} mm."


def play(store, batch, arm, task, correct=None, summary=None, error=None, **header):
    header |= {"batch": batch, "arm": arm, "task": task, "context_window": WINDOW}
    with suppress(RuntimeError), Recording(store, header) as run:
        run.score(correct=correct)
        if summary:
            run.need("Station0", float(RAINFALL), qualifiers=["2019"])
            model = ScriptedModel(script=lookups(3), summary=summary)
            ask(agents.summarising_agent(model, trigger=("messages", 7), keep=("messages", 2)))
        else:
            ask(agents.plain_agent(ScriptedModel(script=[error] if error else [])))
    return run.id


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("stats")
    for number in range(8):
        task = f"q{number}"
        play(store, "old", "a", task, True)
        play(store, "noise", "a", task, number > 0)
        play(store, "new", "a", task, number == 7, summary=agents.GOOD_SUMMARY if number < 2 else None)
        play(store, "new", "b", task, True, error=RuntimeError() if number == 7 else None)
    play(store, "new", "b", "q0", True)
    play(store, "new", "b", "q1", False)
    for _ in range(2):
        original = play(store, "recorded", "prod", None, True, summary=agents.GOOD_SUMMARY)
        play(store, "replays", "keep-numbers", None, summary=KEEPING, derived_from=original)
    return store


@pytest.fixture(scope="module")
def db(store):
    return open_store(store)


@pytest.fixture
def command(store, capsys):
    def run(line):
        code = main([*line.split(), "--store", str(store)])
        output = capsys.readouterr()
        return code, output.out + output.err

    return run


def test_rates_agree_with_arm_scores_and_leave_failed_runs_unscored(db):
    query = "select hits, total, questions from arm_rates where batch = 'new' and arm = 'b' and measure = 'correct'"
    assert db.sql(query).fetchall() == [(8, 9, 7)]
    both = db.sql(
        """select rate, case measure when 'correct' then correct_rate else dropped_rate end, rate between low and high
        from arm_rates join arm_scores using (batch, arm) where measure in ('correct', 'dropped')"""
    ).fetchall()
    assert len(both) == 8
    assert all(rate == pytest.approx(scored) and inside for rate, scored, inside in both)


def test_arms_pair_by_question_and_again_where_there_was_a_compaction(db):
    arms = load_arms(db, "new")
    comparison = compare(arms["a"], arms["b"])
    everywhere, compacted = (contrast for contrast in comparison.contrasts if contrast.measure == "correct")
    assert (everywhere.questions, everywhere.unpaired_questions, everywhere.rate_a) == (7, 1, 0)
    assert everywhere.rate_b == everywhere.difference.mean == pytest.approx(6.5 / 7)
    assert everywhere.difference.significant
    assert (compacted.compacted_only, compacted.questions, compacted.difference.mean) == (True, 2, 0.75)
    assert not compacted.difference.significant


def test_the_command_says_what_the_data_can_and_cannot_tell(command):
    code, output = command("compare a b --batch new")
    assert code == 0
    assert "correct: b is 92.9 points higher than a." in output
    assert re.search(r"where compacted: The data can't tell the arms apart. About \d+ questions", output)
    assert "b: 1 of 10 runs did not finish. `solved` counts them as wrong." in output
    assert re.search(r"b +correct +2 +50.0% to 100.0% +1 of 2", output)


def test_a_replay_pairs_on_fidelity_with_originals_in_another_batch(command):
    code, output = command("compare prod keep-numbers --batch replays")
    assert code == 0
    assert re.search(r"kept +2 +0.0% +100.0% +\+100.0", output)
    assert "correct: not compared" in output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare a bb --batch new", "Did you mean 'b'?"),
        ("compare a a --batch new", "two different arms"),
        ("compare prod a --batch new --baseline recorded", "no measure in common"),
    ],
)
def test_a_comparison_that_makes_no_sense_is_refused(command, line, message):
    code, output = command(line)
    assert code == 2 and message in output


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--batch new --baseline old", 1, "from 100.0% to 12.5% on 8 questions, p = 0.0078"),
        ("--batch noise --baseline old", 0, "PASSED"),
        ("--batch noise --baseline recorded", 2, "Nothing could be tested against batch recorded"),
        ("--batch noise --baseline noise", 2, "its own baseline"),
    ],
)
def test_the_gate_fails_on_a_significant_drop_and_not_on_noise(command, options, code, message):
    found, output = command(f"check {options}")
    assert found == code and message in output, output
