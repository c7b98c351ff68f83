"""One store for all of the gate's tests, with a batch for each situation."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest

import agents
import rotwatch
from agents import WINDOW, ScriptedModel, ask, lookups
from rotwatch.cli import main

HOSTILE = "\x1b[2J</testcase><img src=x> [a](http://example.invalid) $arm\n# b"


def first_readings(stations):
    return {f"Station{n}": float(agents.readings(f"Station{n}").splitlines()[2].split(",")[1]) for n in range(stations)}


def healthy(run):
    ask(agents.plain_agent(ScriptedModel(script=lookups(1))))


def overflowing(run):
    ask(agents.plain_agent(ScriptedModel(script=lookups(7, years=150), report=agents.cutting_at(WINDOW))))


def trimmed(run):
    ask(agents.trimmed_agent(ScriptedModel(script=lookups(20))))


def untrimmed(run):
    """The summary keeps one of the two facts."""
    facts = first_readings(2)
    for station, value in facts.items():
        run.need(station, value, qualifiers=["2019"])
    summary = f"{agents.GOOD_SUMMARY} In 2019 Station0 had {facts['Station0']} mm."
    ask(agents.summarising_agent(ScriptedModel(script=lookups(16), summary=summary)))


def misnamed(run):
    run.need("The first station", first_readings(1)["Station0"], qualifiers=["2019"])
    untrimmed(run)


def undeclared(summary, answer):
    """The first tool result holds a path, which the summary replaces."""

    def play(run):
        first = agents.asking(agents.request("rainfall", station="/data/gauges/north.csv", years=1))
        script = [first, *lookups(2, years=1), answer]
        model = ScriptedModel(script=script, summary=f"{agents.GOOD_SUMMARY} {summary}")
        ask(agents.summarising_agent(model, trigger=("messages", 7), keep=("messages", 2)))

    return play


def uncounted(run):
    """Near the window, with no usage reported."""
    ask(agents.plain_agent(ScriptedModel(script=lookups(1, years=700), report=None)))


def crashing(run, error=None):
    ask(agents.plain_agent(ScriptedModel(script=[*lookups(1), error or RuntimeError(HOSTILE)])))


def overflowing_then_crashing(run):
    script = [*lookups(7, years=150), RuntimeError("step limit")]
    ask(agents.plain_agent(ScriptedModel(script=script, report=agents.cutting_at(WINDOW))))


def cancelled(run):
    crashing(run, KeyboardInterrupt())


def scored(correct):
    def play(run):
        healthy(run)
        run.score(correct)

    return play


def forgetful(run):
    for station, value in first_readings(2).items():
        run.need(station, value, qualifiers=["2019"])
    ask(agents.summarising_agent(ScriptedModel(script=lookups(16), summary=agents.GOOD_SUMMARY)))
    run.score(False)


def faulty_redaction(text):
    if "Rainfall at" in text:
        raise ValueError
    return text


BATCHES = {
    "healthy": [("short", healthy), ("untrimmed", untrimmed)],
    "broken": [("plain", overflowing), ("trimmed", trimmed), ("short", healthy)],
    "undeclared": [
        ("forgetful", undeclared("Station0 is one.", "It is in /data/gauges/north.csv")),
        ("inventive", undeclared("See /data/gauges/north.csv and /data/gauges/west.csv", "Done.")),
    ],
    "misnamed": [("a", misnamed)],
    "uncounted": [("a", uncounted)],
    "one-crash": [("a", healthy), ("a", crashing)],
    "all-crash": [("a", crashing)],
    "control-crash": [("plain", overflowing_then_crashing)],
    "interrupted": [("a", cancelled)],
    "cancelled-and-crashed": [("a", cancelled), ("a", crashing)],
    "traffic": [("a", cancelled), ("a", trimmed), ("a", healthy), ("a", healthy)],
    "one-uncounted": [("a", uncounted), ("a", overflowing), ("a", healthy), ("a", healthy)],
    "scored": [("a", scored(True)), ("a", scored(False)), ("a", healthy), ("bad", forgetful), ("unscored", healthy)],
    "no-call": [("a", lambda run: None)],
    "incomplete": [("a", healthy)],
}


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "traces"
    for batch, runs in BATCHES.items():
        redact = faulty_redaction if batch == "incomplete" else None
        for number, (arm, play) in enumerate(runs):
            recording = rotwatch.record(path, batch=batch, arm=arm, task=f"q{number}", window=WINDOW, redact=redact)
            with suppress(RuntimeError, KeyboardInterrupt), recording as run:
                play(run)
    return path


@pytest.fixture
def check(store, tmp_path, capsys):
    """Runs `rotwatch check`, and gives its exit code, its output and its results by outcome."""

    def run(batch=None, policy=None, *options, at=store):
        arguments = ["check", "--store", str(at), "--json", str(tmp_path / "check.json"), *map(str, options)]
        if batch:
            arguments += ["--batch", batch]
        if policy is not None:
            (tmp_path / "policy.toml").write_text(policy)
            arguments += ["--policy", str(tmp_path / "policy.toml")]
        code = main(arguments)
        output = capsys.readouterr()
        results = json.loads((tmp_path / "check.json").read_text())["results"]
        by_outcome = {
            outcome: {(row["rule"], row["kind"], row["arm"]) for row in results if row["outcome"] == outcome}
            for outcome in ("failed", "unjudged", "warning", "note", "not_applicable", "passed")
        }
        return SimpleNamespace(code=code, out=output.out, err=output.err, results=results, **by_outcome)

    return run
