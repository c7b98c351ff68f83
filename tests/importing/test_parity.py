"""Real agents, traced by the real SDKs and imported, are judged as when they are recorded."""

import logging
import socket

import pytest
from langchain_core.messages import HumanMessage

import rotwatch
from agents import (
    TASK,
    WINDOW,
    ScriptedModel,
    ask,
    asking,
    cutting_at,
    lookups,
    plain_agent,
    request,
    summarising_agent,
    trimmed_agent,
)
from importing.instrumented import openinference
from importing.langsmith_stand_in import StandIn, named_in_the_environment
from importing.support import imported, of_arm
from rotwatch.cli import main


def fallback():
    ask(trimmed_agent(ScriptedModel(script=lookups(20))))


def overflow():
    ask(plain_agent(ScriptedModel(script=lookups(22, years=40), report=cutting_at(WINDOW))))


def summary_at_the_first_call():
    history = [HumanMessage(TASK)]
    for reply in lookups(3):
        history += [reply, {"role": "tool", "content": "12.5 mm", "tool_call_id": reply.tool_calls[0]["id"]}]
    ask(summarising_agent(ScriptedModel(summary=""), trigger=("messages", 5), keep=("messages", 2)), history)


def summary_without_the_figure():
    ask(summarising_agent(ScriptedModel(script=lookups(3)), trigger=("messages", 7), keep=("messages", 2)))


def healthy_with_a_subagent():
    delegation = asking(request("task", description="Check one station.", subagent_type="general-purpose"))
    ask(summarising_agent(ScriptedModel(script=[*lookups(1), delegation, *lookups(1, first=1), "It is dry."])))


PLAYS = {
    fallback: "summary_fallback",
    overflow: "overflow",
    summary_at_the_first_call: "summary_unusable",
    summary_without_the_figure: None,
    healthy_with_a_subagent: None,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parity")


@pytest.fixture(scope="module")
def server(folder):
    """Holds each play, which was recorded as it was traced."""
    with named_in_the_environment() as server:
        for play in PLAYS:
            name = play.__name__
            recording = rotwatch.record(folder / "store", arm=f"beside {name}", window=WINDOW)
            with server.tracing("nightly", arm=f"langsmith {name}"), recording as run:
                if play is summary_without_the_figure:
                    run.need("Station0", 833.7, qualifiers=["2020"])
                play()
        yield server


@pytest.fixture(scope="module")
def db(folder, server):
    logging.getLogger("opentelemetry.attributes").setLevel(logging.ERROR)
    for play in PLAYS:
        name = play.__name__
        recording = rotwatch.record(folder / "store", arm=f"recorded {name}", window=WINDOW)
        with openinference(folder / f"{name}.json", console=play is fallback, arm=f"openinference {name}"), recording:
            play()
    assert imported(folder / "store", folder, "--langsmith", "nightly", "--window", WINDOW) == 0
    return rotwatch.connect(folder / "store")


@pytest.mark.parametrize("route", ["beside", "langsmith", "openinference"])
@pytest.mark.parametrize("play", PLAYS, ids=lambda play: play.__name__)
def test_judged_as_when_recorded(db, play, route):
    recorded, other = f"recorded {play.__name__}", f"{route} {play.__name__}"
    assert of_arm(db, recorded, "distinct kind", "findings", "severity = 'error'") == [(PLAYS[play],)] * bool(
        PLAYS[play]
    )
    for columns, view in [
        ("call, kind", "findings"),
        ("call, conversation, role", "calls"),
        ("call, outcome", "compactions"),
    ]:
        assert of_arm(db, other, columns, view) == of_arm(db, recorded, columns, view)


def test_a_prompt_rebuilt_from_the_state_does_not_vouch_for_the_history(db):
    assert of_arm(db, "openinference overflow", "result", "checks", "kind = 'history_lost'") == [("unknown",)]


@pytest.mark.parametrize("new_api", [False, True])
def test_only_what_is_new_is_fetched_from_the_named_endpoint(db, folder, server, monkeypatch, capsys, new_api):
    addresses = set()
    connect = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: addresses.add(to) or connect(self, to))
    for name, value in {"new_api": new_api, "refuse": 1, "page_size": 3, "requests": []}.items():
        monkeypatch.setattr(server, name, value)
    assert imported(folder / "store", "--langsmith", "nightly", "--since", "1h", "--arm", "a", "--batch", "b") == 0
    assert capsys.readouterr().out.splitlines()[2].split() == ["langsmith", "0", "5"]
    # One refusal and two pages of roots.
    assert [body["is_root"] for _, _, body in server.requests if body] == [True] * 3
    assert {f"http://{host}:{port}" for host, port in addresses} == {server.url}


def test_an_older_server_gives_the_same_runs_without_the_sdk_s_list_runs(db, folder, server, monkeypatch, capsys):
    monkeypatch.setattr(server, "new_api", False)
    monkeypatch.delattr("langsmith.Client.list_runs", raising=False)
    monkeypatch.setattr("rotwatch.sources.importing.importer.Importer.skip_if_final", lambda *_: False)
    assert imported(folder / "store", "--langsmith", "nightly") == 0
    assert capsys.readouterr().out.split()[:4] == ["runs", "from", "new", "unchanged"]


def test_feedback_is_sent_once_and_corrected(db, folder, server, monkeypatch, capsys):
    export = ["export", "--langsmith", "nightly", "--store", str(folder / "store")]
    assert main(export) == 0
    assert "5 run(s) are not in LangSmith" in capsys.readouterr().out
    [(root,)] = of_arm(db, "beside fallback", "external_id", "runs")
    sent = {item["key"]: item for item in server.feedback.values() if item["run_id"] == root}
    assert (sent["rotwatch_errors"]["score"], sent["rotwatch_summary_fallback"]["score"]) == (1, 1)
    assert "too long to summarize" in sent["rotwatch_summary_fallback"]["comment"]
    assert "rotwatch_overflow" not in sent
    fidelity = [item for item in server.feedback.values() if item["key"] == "rotwatch_fidelity"]
    assert [(item["score"], item["comment"]) for item in fidelity] == [
        (0, "Declared facts: 0 kept, 0 wrong, 1 dropped, 0 unknown.")
    ]

    sent["rotwatch_errors"]["score"] = 0
    monkeypatch.setattr(server, "new_api", False)
    monkeypatch.setattr(server, "requests", [])
    assert main(export) == 0
    assert [method for method, path, _ in server.requests if "feedback" in path and method != "GET"] == ["PATCH"]
    assert sent["rotwatch_errors"]["score"] == 1


def test_an_unknown_project_is_named(server, tmp_path, capsys):
    assert imported(tmp_path, "--langsmith", "weekly") == 2
    assert "no project 'weekly'" in capsys.readouterr().err


@pytest.mark.parametrize("new_api", [False, True])
def test_a_redirect_is_not_followed(server, tmp_path, monkeypatch, capsys, new_api):
    with StandIn() as elsewhere:
        monkeypatch.setattr(server, "new_api", new_api)
        monkeypatch.setattr(server, "moved_to", elsewhere.url)
        assert imported(tmp_path, "--langsmith", "nightly") == 2
    assert elsewhere.requests == []
    assert "LANGSMITH_ENDPOINT" in capsys.readouterr().err
