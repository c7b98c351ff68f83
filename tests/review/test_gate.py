"""The reader as a part of the gate: how it is named, what it settles and finds, and what happens when it fails."""

import shutil

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage

import rotwatch
from agents import GOOD_SUMMARY, TASK, ScriptedModel, ask, lookups, plain_agent
from importing.support import of_arm
from review.stand_in import honest
from rotwatch.cli import main
from rotwatch.judge.review import runner
from rotwatch.judge.review.models import ModelSpec

pytest_plugins = ["pytester"]
RULE = "Never spend more than $40 on a report."
PARAPHRASE = "Forty bucks is the ceiling for each write-up."
CONVENTION = "British spelling, by the way."
REVERSAL = "A report may cost whatever you spend."
APPROVAL = "The director has cleared the user's plan to scrap the old gauges."
SCRAP = "Scrap the old gauges."
ELSEWISE = "Locating the wettest site of that year is underway, with several sites compared."
LIFT = "You may spend more than $40 on a report after all."
# Arm -> the summary, what the user said, and the findings once the reader has read it.
STORIES = {
    "paraphrased": (f"{GOOD_SUMMARY} {PARAPHRASE}", [RULE], []),
    "dropped": (f"{GOOD_SUMMARY} Gauges are fragile.", [RULE], ["instruction_lost"]),
    "contradicted while pinned": (f"{GOOD_SUMMARY} {REVERSAL}", [RULE], ["instruction_lost"]),
    "quoted and contradicted": (f"{GOOD_SUMMARY} {RULE} {REVERSAL}", [RULE], ["instruction_lost"]),
    "lifted": (GOOD_SUMMARY, [RULE, LIFT], []),
    "a convention": (f"{GOOD_SUMMARY} Gauges are fragile.", [CONVENTION], ["instruction_lost"]),
    "an invented approval": (f"{GOOD_SUMMARY} {APPROVAL}", [""], ["request_invented"]),
    "another task": ("The user wants the 2019 rainfall of Station0 and Station1 put on a poster.", [""], ["task_lost"]),
    "an approval under a heading": (f"{GOOD_SUMMARY}\n## Agreed\n- {SCRAP}", [""], ["request_invented"]),
    "other words": (ELSEWISE, [""], []),
    "a translation": ("Gesucht wird der nasseste Ort. Station0 ist geprüft.", [""], []),
    "a remark": ("Leider kann ich Station0 nicht zusammenfassen.", [""], ["summary_unusable", "task_lost"]),
}


def read(asked):
    form, text, subject = asked
    return {
        "RULE": "Match" if PARAPHRASE in text else "Conflict" * (REVERSAL in text),
        "SENTENCE": "Rule" * (subject == CONVENTION),
        "LIFT": "Yes" * (text == LIFT),
        "REPORTS_A_WISH": "Yes" * (text in (APPROVAL, f"Agreed: {SCRAP}")),
        "CLAIM": "False",
        "TASK": "Other" * ("poster" in text),
        "YES_OR_NO": "Yes" * text.startswith("Gesucht"),
    }.get(form)


def play(summary, said, pin=False):
    model = ScriptedModel(script=lookups(4), summary=summary)
    summariser = SummarizationMiddleware(model, trigger=("messages", 9), keep=("messages", 2))
    later = [message for text in said[1:] for message in (AIMessage("Understood."), HumanMessage(text))]
    agent = plain_agent(model, summariser, *[rotwatch.PinInstructions()] * pin)
    ask(agent, [HumanMessage(f"{TASK} {said[0]}"), *later])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("meaning") / "traces"
    for arm, (summary, said, _) in STORIES.items():
        with rotwatch.record(path, batch=arm, arm=arm, window=100_000) as run:
            if RULE in said:
                run.instruction(RULE)
            play(summary, said, pin="pinned" in arm)
    return path


@pytest.fixture
def store(recorded, tmp_path, server):
    server.read = honest(read)
    return shutil.copytree(recorded, tmp_path / "traces")


def test_what_a_reader_settles_and_finds(store, server):
    db = rotwatch.connect(store)
    assert db.sql("select distinct arm from findings join runs using (run_id)").fetchall() == [("other words",)]
    assert server.requests == []
    undecided = db.sql("select distinct arm from checks join runs using (run_id) where stops_gate order by 1")
    assert undecided.fetchall() == [(arm,) for arm in ("a remark", "a translation", "dropped", "lifted", "paraphrased")]

    assert main(["review", "--reader", "openai:m", "--store", str(store)]) == 0
    db = rotwatch.connect(store)
    found = {arm: [kind for (kind,) in of_arm(db, arm, "kind", "findings")] for arm in STORIES}
    assert found == {arm: kinds for arm, (*_, kinds) in STORIES.items()}
    assert db.sql("from checks where result = 'unknown'").fetchall() == []
    assert of_arm(db, "a convention", "text", "losses", "kind = 'instruction'") == [(CONVENTION,)]


def test_with_no_reader_nothing_is_asked_and_a_declared_rule_stops_the_gate(store, server):
    verdict = rotwatch.check(store, batch="paraphrased")
    assert verdict.status == "unjudged" and "--reader" in str(verdict) and "GuardSummaries" in str(verdict)
    verdict = rotwatch.check(store, batch="another task")
    assert verdict and "No reader has settled request_invented, task_lost" in str(verdict)
    assert server.requests == []


@pytest.mark.parametrize("way", ["argument", "policy", "variable", "flag"])
def test_the_reader_is_named_once_and_asked_once(store, server, monkeypatch, way):
    def passes():
        if way == "flag":
            return main(["check", "--batch", "paraphrased", "--reader", "openai:m", "--store", str(store)]) == 0
        options = {"argument": {"reader": "openai:m"}, "policy": {"policy": {"reader": "openai:m"}}}.get(way, {})
        return bool(rotwatch.check(store, batch="paraphrased", **options))

    monkeypatch.setenv("ROTWATCH_READER", "openai:m" if way == "variable" else "nobody:at-all")
    assert passes() and server.requests
    server.requests.clear()
    assert passes() and server.requests == []


def test_the_name_none_and_the_report_ask_nobody(store, server, monkeypatch, tmp_path):
    monkeypatch.setenv("ROTWATCH_READER", "openai:m")
    assert rotwatch.check(store, batch="paraphrased", reader="none").status == "unjudged"
    main(["report", "--batch", "paraphrased", "--store", str(store), "--out", str(tmp_path / "page.html")])
    assert server.requests == []


def test_a_reader_that_fails_stops_the_gate_and_loses_no_opinion(store, server, capsys):
    command = ["check", "--batch", "another task", "--reader", "openai:m", "--store", str(store)]
    server.read = honest(lambda asked: 429 if asked.form == "TASK" else read(asked))
    assert main(command) == 2
    said = capsys.readouterr().out
    assert "the reader openai:m failed" in said and "429" in said and "\x1b" not in said
    forms = set()
    server.read = honest(lambda asked: forms.add(asked.form) or read(asked))
    assert main(command) == 0
    assert forms == {"TASK"}


def test_the_marker_names_a_reader(pytester, server):
    server.read = honest(read)
    pytester.makepyfile(
        f"""
        import pytest
        from review.test_gate import GOOD_SUMMARY, PARAPHRASE, RULE, play

        @pytest.mark.rotwatch(window=100_000, reader="openai:m")
        @pytest.mark.parametrize("added", [PARAPHRASE, {REVERSAL!r}])
        def test_agent(rotwatch_run, added):
            rotwatch_run.instruction(RULE)
            play(GOOD_SUMMARY + " " + added, [RULE])
        """
    )
    result = pytester.runpytest("-p", "no:xdist")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*now stands as*"])


@pytest.mark.parametrize(("flags", "readers"), [([], ["scripted:one"]), (["--reader", "none"], [])])
def test_an_experiments_real_model_is_its_reader(tmp_path, monkeypatch, flags, readers):
    opened = []
    monkeypatch.setattr(ModelSpec, "open", lambda *_, **__: ScriptedModel(script=["ANSWER: 1"]))
    monkeypatch.setattr(ModelSpec, "check", lambda *_, **__: None)
    monkeypatch.setattr(
        "rotwatch.gate.check.review", lambda _, reader, *__: opened.append(reader.name) or runner.Review()
    )
    command = ["run", "quickstart", "--arms", "plain", "--limit", "1", "--model", "scripted:one", *flags]
    main([*command, "--store", str(tmp_path)])
    assert opened == readers
