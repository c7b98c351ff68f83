"""Recorded runs to replay, and a summariser that a test scripts."""

import io
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from langchain_core.tools import tool

from agents import GOOD_SUMMARY, ScriptedModel, ask, asking, request, summarising_agent
from rotwatch.cli import main
from rotwatch.judge.connection import open_store
from rotwatch.lab.models.opening import LabModel
from rotwatch.sources.recorder.recording import Recording
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope
from rotwatch.trace.message import Message
from rotwatch.trace.opening import store_at

RAIN = {"Oslo": 763.5, "Lima": 16.2, "Hanoi": 1676.4, "Accra": 807.9, "Quito": 1204.1, "Perth": 727.3, "Cork": 1228.8}
MODEL = ["--model", "scripted:one"]


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@tool
def rain(station: str) -> str:
    """A station's rainfall."""
    return f"{station} <rain & sleet>: {RAIN[station]} mm"


def looking_up(stations):
    return [asking(request("rain", station=station)) for station in stations]


def record_chain(store, arm="agent", task="rain", batch="night", script=None, supersedes=None, **settings):
    """Seven lookups, compacted after the third, fifth and seventh, each time keeping the last."""
    model = ScriptedModel(script=script or looking_up(RAIN))
    settings = {"trigger": ("messages", 7), "keep": ("messages", 2)} | settings
    header = {"batch": batch, "arm": arm, "task": task, "context_window": 8192, "supersedes": supersedes}
    with Recording(store, header) as run:
        for station, value in RAIN.items():
            run.need(station, value)
        ask(summarising_agent(model, tools=[rain], **settings))
        run.score(correct=True)
    return run.id


def commit_imported(store, arm, results, summary="Summary of the conversation so far: Oslo was looked up.", **header):
    """As an importer writes a transcript: no summariser call, and a compaction after each of `results`."""
    header = {"batch": "night", "arm": arm, "source": "file", "status": "finished", "context_window": 8192} | header
    run = RunBuilder(header)
    conversation = run.scope(Scope("thread"))
    run.add("facts", entity="Oslo", value="763.5", number=763.5)
    opening = run.message(Message("user", "Which station had the most rain?"))
    run.hand(Handed(conversation, [opening]))
    for number, result in enumerate(results):
        history = [opening, run.message(Message("assistant", f"Try {number}.")), run.message(Message("tool", result))]
        run.call(Call(conversation, history, {"prompt_held": "history"}), Reply(None))
        opening = run.message(Message("user", summary, message_id=str(number), is_summary=True))
        run.call(Call(conversation, [opening], {"prompt_held": "history"}), Reply(None))
    store_at(store).commit(run.tables())


def copying(prompt):
    """States every value that it is shown."""
    values = [f"{station}: {value} mm" for station, value in RAIN.items() if str(value) in prompt]
    return "\n".join([GOOD_SUMMARY, *values])


@contextmanager
def summariser(reply=copying):
    """Stands in for any named model, and yields the prompts that it is sent."""
    prompts = []

    def answer(messages):
        prompts.append(messages[-1].text)
        return reply(prompts[-1])

    with patch.object(LabModel, "open", lambda _: ScriptedModel(summary=answer)):
        yield prompts


def command(name, store, *arguments):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([name, "--store", str(store), *map(str, arguments)])
    return Ended(status, out.getvalue(), err.getvalue())


def query(store, sql):
    with open_store(store) as db:
        return db.sql(sql).fetchall()
